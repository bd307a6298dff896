"""Slow reference implementations of the fast routines. They import nothing from `tagger`."""
