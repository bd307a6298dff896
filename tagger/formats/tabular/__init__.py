"""Formats of tokens with labels: one token or one sentence per line."""
