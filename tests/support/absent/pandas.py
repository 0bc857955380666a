"""Only the tests' statistics bring pandas. Where it is found, sqlite-utils spends most of a second importing it."""

raise ModuleNotFoundError("No module named 'pandas'", name="pandas")
