"""Masks whatever may be a secret in the text of an unexpected error, before the text is stored.

This is broader than the masking of a run's outputs: there may be no suite, and masking too much costs little here.
"""

import io
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from dotenv import dotenv_values

from evaltrail.domain.text.secrets import marker
from evaltrail.engine.project.project import Project
from evaltrail.eventstore.queries import suites

_SHORTEST_SECRET = 4
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASS|_PWD|CREDENTIAL", re.IGNORECASE)
_VARIABLE_IN_SETTINGS = re.compile(r'(?:\benv\.|_env": ?")(\w+)')
_URL_PASSWORD = re.compile(r"(://[^\s:/]*:)(\S{1,200})(?=@)")
_LABEL = r"""(?:key|token|secret|password)(?:=(?!lambda )['"]?|['"]: ?['"])|\bBearer |\bAuthorization\W+Basic """
_LABELLED_SECRET = re.compile(rf"({_LABEL})[\w.~%+/=$\[\]-]+", re.IGNORECASE)


def secret_masker(root: Path) -> Callable[[str], str]:
    """Return a function that puts `[$NAME]` in place of a secret variable's value, and `***` in place of a password."""
    names = {
        spelling: name
        for name, value in _secret_variables(root)
        for spelling in _spellings(value.strip())
        if len(spelling) >= _SHORTEST_SECRET
    }
    replace_values = _secret_replacer(names)

    def mask(text: str) -> str:
        return _LABELLED_SECRET.sub(r"\1***", _URL_PASSWORD.sub(r"\1***", replace_values(text)))

    return mask


def _secret_variables(root: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and value of all variables in `.env`, and of those in the environment that may hold a secret."""
    in_file: dict[str, str | None] = {}
    with suppress(OSError):
        in_file = dotenv_values(stream=io.StringIO((root / ".env").read_text("utf-8-sig", "replace")))
    yield from ((name, value) for name, value in in_file.items() if value)
    named = set(in_file)
    # A damaged log may be the very fault, so both places that hold the settings are tried.
    for read in (suites.settings_ever_stored, suites.settings_in_events):
        with suppress(Exception), closing(Project(root, search=False)) as project:
            named.update(*map(_VARIABLE_IN_SETTINGS.findall, read(project.log)))
    for name, value in os.environ.items():
        if name in named or _SECRET_NAME.search(name) or _URL_PASSWORD.search(value):
            yield name, value


def _spellings(value: str) -> Iterator[str]:
    """Yield every form of a secret to mask: its whole value, each line and any URL password, both raw and escaped."""
    passwords = [password for _, password in _URL_PASSWORD.findall(value)]
    for part in (value, *map(str.strip, value.splitlines()), *passwords, *map(unquote, passwords)):
        yield from (*_escaped_forms(part), repr(part)[1:-1])


def _escaped_forms(secret: str) -> list[str]:
    """Return a secret as it is, and as it appears inside JSON and inside a URL."""
    in_json = json.dumps(secret)[1:-1]
    return [secret, in_json, in_json.replace("/", "\\/"), quote(secret, safe="", errors="replace")]


def _secret_replacer(names: Mapping[str, str]) -> Callable[[str], str]:
    """Return a function that puts `[$NAME]` in place of each secret. `names` maps a secret to its variable's name."""
    # Longer secrets come first, so that one which contains another is replaced whole.
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: marker(names[found[0]]), text) if names else text
