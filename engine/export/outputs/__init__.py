"""Adds each run's trials to the suite's output, which is a file or a database table."""
