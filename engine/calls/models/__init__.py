"""Calls to OpenAI-compatible endpoints."""
