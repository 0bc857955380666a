"""`run explain`: what the log holds about two runs, gathered for the walk between them."""
