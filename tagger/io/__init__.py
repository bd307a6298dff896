"""Compression, atomic writes and overwrite protection. This package knows no data format."""
