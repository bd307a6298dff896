"""Tagging of files and streams, and uncertainty sampling for active learning."""
