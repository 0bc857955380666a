"""Takes each trial through its call, its scores and its commit. Start at `trial_runner.py`."""
