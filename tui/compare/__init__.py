"""The Compare tab, which shows whether two runs or targets really score differently, and why."""
