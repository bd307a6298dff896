"""Reading and writing data files: a `Reader` and a `Writer` for each format, and one registry."""
