"""The kinds of evaluator. Each is one class, listed in `registry`."""
