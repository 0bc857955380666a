"""Finds a folder's promptfoo configuration."""

from pathlib import Path

_ENDINGS = ("yaml", "yml", "json", "js", "cjs", "mjs", "ts")


def find_config(folder: Path) -> str | None:
    return next((name for ending in _ENDINGS if (folder / (name := f"promptfooconfig.{ending}")).is_file()), None)
