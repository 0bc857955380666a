"""The values behind history and blame: edit summaries, git commits, and what a redaction leaves."""
