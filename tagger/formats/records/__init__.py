"""Formats of text records: raw text, and texts with character spans."""
