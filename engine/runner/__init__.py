"""Carries out runs. `pipeline/trial_runner.py` shows the whole life of one trial."""
