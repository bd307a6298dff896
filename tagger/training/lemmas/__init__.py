"""Training of a lemmatizer."""
