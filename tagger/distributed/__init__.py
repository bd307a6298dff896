"""Training and tagging on the workers of a Dask scheduler. Needs the `distributed` extra."""
