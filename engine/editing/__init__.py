"""The write path: turns users' input into commands, and commits their events as one operation."""
