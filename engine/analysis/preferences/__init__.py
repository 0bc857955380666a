"""Reads which of two sides' outputs a judge or a person prefers, and records people's votes.

A side's index is 0 for the first and 1 for the second, and a *pair* is their two outputs for one case and iteration.
`matching` finds the cases that both sides have, `pairs` reads their outputs and `inputs` what they were asked.
`judgings` reads and builds the stored answers, and `results` adds them up. `runner.launch.prefer` calls the judge.
"""
