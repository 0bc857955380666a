"""The matrix of a run's cases by its targets."""
