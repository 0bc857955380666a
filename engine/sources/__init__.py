"""Reads rows from files and databases, and turns them into cases."""
