"""The screens for reviewing a run: labelling trials, the review queue, and evaluators' agreement with labels."""
