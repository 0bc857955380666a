"""Chooses a run's baseline, and gives the verdict against it when the run ends."""
