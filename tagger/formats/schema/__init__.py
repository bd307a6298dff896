"""Resolution of column roles for training, tagging and scoring. The entry point is `resolver`."""
