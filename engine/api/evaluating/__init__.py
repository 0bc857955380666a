"""`evaluate` and `aevaluate`, which make a suite from Python objects and run it."""
