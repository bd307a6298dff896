"""Lemmatization by a dictionary, and by ranking edit scripts for the other words."""
