"""Distillation: training a fast student on gold data and on text that a teacher has labeled."""
