"""Jinja templates, rendered in a sandbox with limits."""
