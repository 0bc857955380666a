"""Reads chat messages and tool calls, as model providers and agent frameworks write them, into one typed model."""
