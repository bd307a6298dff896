"""The command line, with one module per command. Only this package uses click and tqdm."""
