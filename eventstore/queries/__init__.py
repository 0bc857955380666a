"""Queries over the projections. A parameter `at` is a position, and asks for the state just after that event."""
