"""Span labeling schemes, label dialects, and the encoding of labels for a model."""
