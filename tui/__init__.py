"""The terminal interface, built on Textual. It calls the engine's `Workspace` and polls it for changes."""
