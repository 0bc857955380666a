"""Computes results from a run's trials: totals, summaries, rankings, verdicts and explanations."""
