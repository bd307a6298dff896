"""Pretrained transformer encoders: locating their files, and computing a state for each word."""
