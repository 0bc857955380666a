"""Replaces secrets' values in text with the names of their environment variables."""

import json
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote


def escaped_forms(secret: str) -> list[str]:
    """Return a secret as it is, and as it appears inside JSON and inside a URL."""
    in_json = json.dumps(secret)[1:-1]
    return [secret, in_json, in_json.replace("/", "\\/"), quote(secret, safe="", errors="replace")]


def secret_replacer(names: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that puts `[$NAME]` in place of each secret. `names` maps a secret to its variable's name."""
    # Longer secrets come first, so that one which contains another is replaced whole.
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: f"[${names[found[0]]}]", text) if names else text
