"""Dense features: real values for every token, from word vectors or an encoder."""
