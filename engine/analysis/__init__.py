"""Compares runs, explains their differences, and checks evaluators against labels."""
