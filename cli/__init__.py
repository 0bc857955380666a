"""The Typer application: one module per noun, which parses, calls the engine and prints."""
