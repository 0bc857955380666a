"""Writes a first suite file for `evaltrail init`, from what is in the folder and the answers to a few questions."""
