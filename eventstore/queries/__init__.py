"""Queries over the projections and events. A parameter `at` asks for the state just after that log position."""
