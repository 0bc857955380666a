"""Before Python 3.11.5, `(?:ab)*+` keeps the part of the text that a failed repetition read. `(?>ab)*+` doesn't."""

import re
from importlib import import_module
from re import _parser

from support.manual import ROOT

LAYERS = ["domain", "eventstore", "engine", "presentation", "cli", "tui"]
POSSESSIVE = re.compile(r"[*+?}]\+")
SAFE_TO_REPEAT = {_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN, _parser.ATOMIC_GROUP}


def repeats_a_plain_group(node):
    if not isinstance(node, list | tuple | _parser.SubPattern):
        return False
    if len(node) == 2 and node[0] is _parser.POSSESSIVE_REPEAT:
        *_, repeated = node[1]
        if len(repeated) > 1 or repeated[0][0] not in SAFE_TO_REPEAT:
            return True
    return any(map(repeats_a_plain_group, node))


def is_unsafe(pattern):
    return repeats_a_plain_group(_parser.parse(pattern.pattern, pattern.flags))


def test_a_possessive_quantifier_repeats_only_a_character_or_an_atomic_group():
    assert is_unsafe(re.compile("x|(?:ab)*+")) and not is_unsafe(re.compile("[ab]++(?>ab)*+"))
    files = [file for layer in LAYERS for file in (ROOT / layer).rglob("*.py") if POSSESSIVE.search(file.read_text())]
    modules = [import_module(".".join(["evaltrail", *file.relative_to(ROOT).with_suffix("").parts])) for file in files]
    patterns = [each for module in modules for each in vars(module).values() if isinstance(each, re.Pattern)]
    assert len(patterns) > 50
    assert [each.pattern for each in patterns if is_unsafe(each)] == []
