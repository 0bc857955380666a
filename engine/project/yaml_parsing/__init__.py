"""Parses YAML, for suite files, sources and prompts alike."""
