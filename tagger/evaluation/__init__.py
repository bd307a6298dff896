"""Scoring of predicted labels against gold labels, and corpus diagnostics."""
