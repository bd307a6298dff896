"""Detecting the format of a file, and the structure of its rows, from its first lines."""
