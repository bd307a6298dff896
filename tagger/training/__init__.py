"""The training pipeline, from a corpus and options to a model, and cross-validation."""
