"""Carries out runs. `pipeline/trial.py` shows the whole life of one trial."""
