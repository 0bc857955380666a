"""Runs and their trials. `marks`, `progress`, `metrics`, `summary`, `diff` and `detail` need Rich alone."""
