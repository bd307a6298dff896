"""The public Python API, which the commands also use."""
