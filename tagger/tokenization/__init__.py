"""Splitting text into tokens and sentences, and aligning character spans with tokens."""
