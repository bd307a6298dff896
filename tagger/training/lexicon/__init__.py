"""The use of a lexicon in training."""
