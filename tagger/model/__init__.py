"""The immutable model: its layers, decoding, inspection, pruning and storage."""
