"""The screen that shows a trial's spans as a tree."""
