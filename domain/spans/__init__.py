"""OpenTelemetry spans as a trace stores them, and what they say about an agent's models and tools."""
