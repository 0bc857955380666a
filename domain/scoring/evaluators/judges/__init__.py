"""The kinds that are judged by a model: what it is told, and how its reply is read."""
