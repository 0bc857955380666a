"""What a run's trials add up to: totals, summaries, rankings, verdicts and explanations."""
