"""Types and functions for history and blame: edit summaries, git commits, and the hashes kept of redacted cases."""
