"""Dynamic programs on score arrays, for many sentences at once. L is the number of labels."""
