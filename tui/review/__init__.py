"""Reviewing a run: labels, the queue and the agreement."""
