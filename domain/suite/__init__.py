"""Models of suites and cases, with their diffs and merges, and the paths and templates that read a trial's values."""
