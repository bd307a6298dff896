"""Sentences in memory: tokens, their columns and labels, and the documents that they form."""
