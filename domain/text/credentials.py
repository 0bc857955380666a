"""Finds the places in settings where a key is written out, in place of the name of its variable."""

import re
from collections.abc import Iterator

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.secrets import SHORTEST_SECRET, is_secret_name

_SCHEME = re.compile(r"\s*(?:Bearer|Basic|Token|Api-?Key)\b\s*", re.IGNORECASE)
_OTHER_NAMES = ("cookie", "sig", "signature", "authentication")
_NOT_SECRET = re.compile(r"(?:idempotency|cache|partition|sort|page|next|stop)[\W_]?(?:key|token)", re.IGNORECASE)
_URL_USER = re.compile(r"://([^/?#@\s]+)@")
_IN_QUERY = re.compile(r"[?&]([\w.-]+)=([^&#\s]*)")
_ARGUMENT = re.compile(r"-{0,2}([\w-]+)(?:=|: )(.+)")
_KNOWN_KEY = re.compile(r"\b(?:sk-|gsk_|hf_|xai-|AIza|ghp_)(?=[\w-]*\d)[\w-]{20,}")


def literal_keys(name: str, value: Json) -> Iterator[str]:
    """Yield the name of each field, header, URL parameter or argument in a setting whose value seems to be a key."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from literal_keys(key, item)
    elif isinstance(value, list):
        for before, item in zip([None, *value], value, strict=False):
            flag = re.fullmatch(r"--[\w-]+", before) if isinstance(before, str) else None
            yield from literal_keys(flag[0] if flag else name, item)
    elif isinstance(value, str):
        pairs = [(name, value), *_IN_QUERY.findall(value)]
        if argument := _ARGUMENT.fullmatch(value):
            pairs.append((argument[1], argument[2]))
        found = [key for key, text in pairs if _is_credential_name(key) and _is_literal(key, text)]
        user = _URL_USER.search(value)
        # A user's name alone is no secret, but some services take a key in its place.
        has_login = user and re.search(r":[^{]|^(?=.*\d)[^{:]{16}|^[^{:]{8,}:$", user[1])
        yield from found or ([name] if has_login or _KNOWN_KEY.search(value) else [])


def _is_credential_name(name: str) -> bool:
    return (is_secret_name(name) or name.lower() in _OTHER_NAMES) and not _NOT_SECRET.search(name)


def _is_literal(name: str, text: str) -> bool:
    """True if the value of a credential's field is neither a placeholder nor prose."""
    token = (text[scheme.end() :] if (scheme := _SCHEME.match(text)) else text).strip()
    if name.lower() in ("key", "keys") and re.fullmatch(r"\D{,15}", token):  # Most such fields name a lookup key.
        return False
    return len(token) >= SHORTEST_SECRET and not re.search(r"\{[^{}]+\}|\$\w|[^;]\s", token)
