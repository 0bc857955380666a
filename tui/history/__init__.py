"""A suite's history: its operations, its past, and who changed what."""
