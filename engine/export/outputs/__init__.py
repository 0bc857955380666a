"""A suite's output: the file or table that each run's trials are added to."""
