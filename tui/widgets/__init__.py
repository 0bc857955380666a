"""Widgets that every screen shares. None knows about suites or runs."""
