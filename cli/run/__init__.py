"""`evaltrail run` and its subcommands. `commands.py` registers them."""
