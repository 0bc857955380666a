"""The Compare tab: whether a score really moved, and why."""
