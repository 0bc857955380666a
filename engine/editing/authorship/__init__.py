"""Finds the git commits behind the changes that a suite took from its suite file, sources and prompt files."""
