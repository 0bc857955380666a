"""Compares two sides case by case, for `run compare` and baseline gates. A side is one target in one run.

In this package a side's index is 0 for the first and 1 for the second, and a `Rule` is an evaluator as one side ran it.
`comparison.compare` takes these steps:

1. `sides` resolves the two references, and `default_sides` picks the first if the user named only one.
2. `pairing` pairs the cases, and `case_matching` finds those that were edited, removed or added.
3. `rules` and `rule_pairs` match the evaluators, and `cross_scoring` scores both outputs under each side's rules.
4. `verdict` decides from those scores. Where some are missing, it asks `target_change` whether the target changed.
5. `metrics` compares each metric, and `case_listing` groups the cases by how their outcome changed.
6. `slices` repeats the verdict for each value of the columns with few values.

`step_comparison` finds where one case's steps differ. It reads traces, so it runs only for the cases that are shown.
"""
