"""Builds and compares code fingerprints: a hash of whole files, plus an optional hash of just the definitions used."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias, get_args

from evaltrail.domain.text.jsontext import digest

CodeDifference: TypeAlias = Literal["code", "values", "unseen"]
"""How two fingerprints differ. Only those of a callable that was given to `evaluate` can differ in the last two ways:
in the values that it uses, or in nothing that can be seen, while it uses state that can't be."""
_OF_CALLABLE = re.compile(r"(?P<code>[0-9a-f]{16})-(?P<values>[0-9a-f]{24})(-[0-9a-f]+|\.[0-9a-f]+)?")


def join_digests(files: str, definitions: str | None) -> str:
    return f"{files}.{definitions}" if definitions else files


def same_code(first: str, second: str) -> bool:
    """True if two code fingerprints have the same hash of whole files, or the same hash of the definitions used."""
    first_files, _, first_definitions = first.partition(".")
    second_files, _, second_definitions = second.partition(".")
    return first_files == second_files or (bool(first_definitions) and first_definitions == second_definitions)


def callable_fingerprint(code: str, values: str, unique: str | None) -> str:
    """Join a callable's hashes. If some of its state can't be seen, `unique` makes the fingerprint equal no other."""
    return "-".join(filter(None, [code[:16], values[:24], unique]))


def combined_fingerprint(*fingerprints: str) -> str:
    """Return one fingerprint for several pieces of code, which differs from another in the same way as they do."""
    found = [_OF_CALLABLE.fullmatch(each) for each in fingerprints]
    code = digest([match["code"] if match else each for match, each in zip(found, fingerprints, strict=True)])
    if not (callables := list(filter(None, found))):
        return code
    unique = "".join(match[3][1:] for match in callables if (match[3] or "").startswith("-"))
    return callable_fingerprint(code, digest([match["values"] for match in callables]), unique)


def code_difference(first: str, second: str) -> CodeDifference | None:
    """Say how two fingerprints differ, or return None if they are equal."""
    if first == second:
        return None
    old, new = _OF_CALLABLE.fullmatch(first), _OF_CALLABLE.fullmatch(second)
    if not (old and new) or old["code"] != new["code"]:
        return "code"
    return "values" if old["values"] != new["values"] else "unseen"


def greatest_difference(pairs: Iterable[tuple[str, str]]) -> CodeDifference | None:
    found = {code_difference(*pair) for pair in pairs}
    return next((each for each in get_args(CodeDifference) if each in found), None)
