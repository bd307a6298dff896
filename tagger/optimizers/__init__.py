"""What the learners run on: examples as arrays, L-BFGS over shards, and the online loop."""
