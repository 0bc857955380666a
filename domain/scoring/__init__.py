"""Scores one output: the evaluator kinds, their parameters, and the outcome that follows from their metrics."""
