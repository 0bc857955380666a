"""The evaluator kinds. Each is one class, which `registry` finds automatically."""
