"""Writes a suite file from a promptfoo configuration."""
