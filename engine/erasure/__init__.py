"""`redact` and `run prune`: the two ways in which text leaves the log."""
