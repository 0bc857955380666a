"""Finds the git commits that made the changes which were applied from files."""
