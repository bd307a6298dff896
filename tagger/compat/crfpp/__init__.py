"""Compatibility with CRF++: its templates, model files, training and output."""
