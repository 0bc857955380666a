"""Users' Python, run in other processes."""
