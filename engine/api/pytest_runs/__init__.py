"""Turns marked pytest tests into the cases and trials of a run. `pytest_plugin/` connects this to pytest's hooks."""
