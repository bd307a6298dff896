"""Presentation of scores: text for a terminal, and one HTML page."""
