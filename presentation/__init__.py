"""Rendering and input parsing that the CLI and the TUI share. It uses Rich, and never imports Textual."""
