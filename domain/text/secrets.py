"""Replaces secrets' values with the names of their environment variables, and puts them back."""

import hashlib
import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import unquote, urlsplit

from evaltrail.domain.text.jsontext import Json, text_or_json

SHORTEST_SECRET = 6
"""Secrets shorter than this are not masked, as masking a port or a placeholder like `none` would garble outputs."""
_FRAGMENT = 12
"""In a message, this many consecutive characters of a secret are masked even without the rest of it."""

_SECRET_WORDS = {"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "PAT", "PGPASSWORD"}
_SECRET_WORDS |= {"CREDENTIAL", "CREDENTIALS", "AUTHORIZATION", "KEYS", "SECRETS"}
_ABOUT_A_SECRET = {"FILE", "PATH", "DIR", "LIMIT", "COUNT", "BUDGET", "THRESHOLD", "RATE", "TYPE", "HEADER"}
_MESSAGE_WORDS = {"assistant", "system", "messages", "content", "function", "arguments", "tool_calls", "reasoning"}
"""A variable with one of these values is no secret, and masking it would make a trace's messages unreadable."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +(\S+)", re.IGNORECASE)
_TOKEN_LIKE = re.compile(r"(?=.*[A-Za-z])(?=.*\d)(?!\d{4}-\d\d-\d\d)|.{16}")
_HTML_NAMES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot"}


def is_secret_name(name: str) -> bool:
    """True if a whole word of a variable's name marks its value as secret, as in `HF_TOKEN` but not `MAX_TOKENS`."""
    words = [word.upper() for word in _WORD.findall(name)]
    if not words or words[0] in ("MAX", "MIN") or words[-1] in _ABOUT_A_SECRET:
        return False
    return not _SECRET_WORDS.isdisjoint(words) or "PWD" in words[1:] or words[-1] == "AUTH"


def marker(name: str) -> str:
    return f"[${name}]"


def may_be_masked(text: str) -> bool:
    return "[$" in text


@lru_cache(maxsize=256)
def secret_digest(name: str, value: str) -> str:
    """Return a short hash that tells whether a variable still has a value. It is slow, to hinder guessing the value."""
    data = value.encode(errors="replace")
    return hashlib.pbkdf2_hmac("sha256", data, f"evaltrail {name}".encode(errors="replace"), 200_000, 4).hex()


def secret_parts(name: str, value: str) -> Iterator[tuple[str, str]]:
    """Yield a name and a value for each part of a variable that may be a secret, such as the password in a URL."""
    if scheme := _SCHEME.fullmatch(value):
        yield f"{name}.token", scheme[1]
    if is_secret_name(name):
        yield from _members(name, value)
    if "://" not in value:
        return
    with suppress(ValueError):
        url = urlsplit(value)
        if password := url.password or url.username:
            if url.password or _TOKEN_LIKE.match(password):
                yield f"{name}.password", unquote(password)
            pair = unquote(f"{url.username}:{url.password or ''}")
            yield f"{name}.credentials", b64encode(pair.encode(errors="replace")).decode()
        for key, _, text in (pair.partition("=") for pair in url.query.split("&")):
            if is_secret_name(key) or _TOKEN_LIKE.match(text):
                yield f"{name}.{key}", unquote(text)
        for place, step in enumerate(url.path.split("/")):
            if len(step) >= 16 and any(map(str.isdigit, step)):
                yield f"{name}.path{place}", unquote(step)


def _members(name: str, value: str) -> Iterator[tuple[str, str]]:
    """Yield the secret fields of JSON credentials, each key of a list, or each line of a private key."""
    texts = {"part": value}
    if value.startswith("{"):
        with suppress(ValueError, RecursionError):
            texts = {key: text for key, text in json.loads(value).items() if isinstance(text, str)}
            texts = {key: text for key, text in texts.items() if is_secret_name(key)}
            yield from ((f"{name}.{key}", text) for key, text in texts.items())
    for key, text in texts.items():
        if len(pieces := re.split(r"[\s,;]+", text)) > 1:
            yield from ((f"{name}.{key}{at}", piece) for at, piece in enumerate(pieces, 1) if len(piece) >= 16)


def _any_escape(character: str) -> str:
    """Return a pattern for a character as it is, and as a URL, JSON, Python or HTML escapes it."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in character.encode(errors="replace"))
    forms = {json.dumps(character)[1:-1], f"\\u{code:04x}", f"&#{code};", f"&#x{code:x};"}
    forms |= {f"&{_HTML_NAMES[character]};"} if character in _HTML_NAMES else set()
    forms |= {"+", " ", "%20"} if character in "+ " else set()
    return f"\\\\{{0,7}}(?:(?i:{'|'.join([in_url, *map(re.escape, sorted(forms))])})|{re.escape(character)})"


def escaped_pattern(text: str) -> str:
    """Return a regular expression for a text, each of whose characters may be escaped."""
    return "".join(map(_any_escape, text))


@dataclass(frozen=True)
class _Secret:
    name: str
    value: str

    @cached_property
    def anchor(self) -> str:
        """The longest part of the value that no escaping changes. A text without it can't hold the secret."""
        return max(re.split(r"[^A-Za-z0-9]", self.value), key=len)

    @cached_property
    def pattern(self) -> str:
        return escaped_pattern(self.value)

    @cached_property
    def _fragments(self) -> set[str]:
        size = min(_FRAGMENT, max(SHORTEST_SECRET, len(self.value) // 2))
        # A short secret may be a word that other text holds too, so only a long one is also sought in other cases.
        spellings = (self.value, self.value.lower(), self.value.upper()) if size == _FRAGMENT else (self.value,)
        return {text[at : at + size] for text in spellings for at in range(len(text) - size + 1)}

    def mask_fragments(self, text: str) -> str:
        """Replace each stretch of the text that is a long piece of this secret."""
        found = (re.escape(piece) for piece in self._fragments if piece in text)
        if not (pattern := "|".join(found)):
            return text
        kept, end = "", 0
        for match in re.finditer(f"(?=({pattern}))", text):
            if match.start() > end or not kept:
                kept += text[end : match.start()] + marker(self.name)
            end = match.end(1)
        return kept + text[end:]


class Secrets:
    """A set of secrets, each with the name that stands for it in masked text as `[$NAME]`."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values: dict[str, str] = {}
        self._secrets: list[_Secret] = []
        self.add(values)

    def add(self, values: Mapping[str, str]) -> None:
        values = {name: value for name, value in values.items() if len(value) >= SHORTEST_SECRET}
        values = {name: value for name, value in values.items() if value not in _MESSAGE_WORDS}
        self.values |= values
        added = [secret for pair in values.items() if (secret := _Secret(*pair)) not in self._secrets]
        # Longer secrets come first, so that one which contains another is replaced whole.
        self._secrets = sorted(self._secrets + added, key=lambda secret: -len(secret.value))

    def mask(self, value: Json, found: set[str] | None = None) -> Json:
        """Return the JSON with `[$NAME]` in place of each secret. The names that were used are added to `found`."""
        if not self._secrets:
            return value
        whole = text_or_json(value)
        if not (present := [secret for secret in self._secrets if secret.anchor in whole]):
            return value
        # Markers are matched too, so that masking a text twice changes nothing.
        markers = "|".join(re.escape(marker(name)) for name in self.values)
        pattern = re.compile("|".join([markers, *(f"({secret.pattern})" for secret in present)]))
        numbers = {secret.value for secret in present if is_secret_name(secret.name)}

        def replace(match: re.Match[str]) -> str:
            if not match.lastindex:
                return match[0]
            name = present[match.lastindex - 1].name
            if found is not None:
                found.add(name)
            return marker(name)

        return _map_texts(value, lambda text: pattern.sub(replace, text), numbers)

    def mask_message(self, value: Json) -> Json:
        """Mask errors or notes, which may quote a secret that was cut short or only the part that a pattern matched."""
        return _map_texts(self.mask(value), self._mask_fragments) if self._secrets else value

    def _mask_fragments(self, text: str) -> str:
        for secret in self._secrets:
            # Most of a URL or of JSON credentials is public, and the secret parts are secrets of their own.
            if "://" not in secret.value and not secret.value.startswith('{"'):
                text = secret.mask_fragments(text)
        return text


def unmask(value: Json, values: Mapping[str, str]) -> Json:
    """Return the JSON with each of these variables' values in place of its `[$NAME]`."""
    by_marker = {marker(name): text for name, text in values.items()}
    pattern = re.compile("|".join(map(re.escape, by_marker)))
    return _map_texts(value, lambda text: pattern.sub(lambda match: by_marker[match[0]], text)) if values else value


def _map_texts(value: Json, change: Callable[[str], str], numbers: set[str] | None = None) -> Json:
    """Apply `change` to each text and key in the JSON, and to each integer whose digits are one of `numbers`."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): _map_texts(item, change, numbers) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change, numbers) for item in value]
    return change(str(value)) if numbers and type(value) is int and str(value) in numbers else value
