"""Answers the tool calls of a `chat` target's model, which makes that target an agent."""
