"""Tabular files, and how their rows become cases."""
