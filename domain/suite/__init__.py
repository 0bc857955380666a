"""The state of a suite and a case, paths and templates that read it, and diffs and merges of it."""
