"""Training with noisy labels, which a model of the gold data corrects first."""
