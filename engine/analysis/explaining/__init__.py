"""Splits the change in a pass rate into causes, for `run explain`. `explainer.explain` takes these steps:

1. `setting_changes` finds how the two sides' objectives, evaluators, columns and targets differ.
2. `step_outcomes` finds each case's outcome after each of those changes, with scores from `counterfactual_scores`.
3. `attribution` assigns each change of outcome to a cause, and the domain's `decompose` sums the causes' shares.
4. `operation_search` and `commits_between` find the operations and the git commits behind each cause.
5. `suggested_runs` says what to run where stored results can't tell two causes apart.
"""
