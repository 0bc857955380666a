"""Works out a test's variables: lists and patterns that make several cases, files, and references to each other."""

import math
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from mimetypes import guess_type
from pathlib import Path
from typing import NamedTuple

from evaltrail.domain.errors import Refused
from evaltrail.domain.jinja.templates import jinja_variables, render_jinja
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.engine.sources.promptfoo.code import names_script
from evaltrail.engine.sources.promptfoo.nodes import FILE, Files, Node
from evaltrail.engine.sources.promptfoo.templates import is_template

MAX_COMBINATIONS = 10_000
"""The most cases that one test's lists may make."""
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_OTHER_MEDIA = (".pdf", ".bmp", ".svg", ".mp4", ".webm", ".mov", ".wav", ".mp3", ".m4a", ".ogg", ".flac")
_REFERENCE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_ROUNDS = 5
"""How often promptfoo replaces a reference in each variable."""


class Variables(NamedTuple):
    values: dict[str, Json]
    files: dict[str, Path]
    """The file of each variable whose value is all that the file holds."""
    problems: list[Refused]


def written_variables(node: Node) -> dict[str, Json]:
    """Return the variables of a test, which may name the files that hold them."""
    if node.raw is None or isinstance(node.raw, dict):
        return dict(node.value or {})
    files = replace(node.files, folder=node.file.parent)
    found: dict[str, Json] = {}
    for path in (path for name in node.items() for path in files.matching(str(name.raw))):
        found |= {name: each.value for name, each in node.files.parse(path).entries().items()}
    return found


def combinations(written: Mapping[str, Json], files: Files, *, expand: bool) -> Iterator[Variables]:
    choices = [_choices(value, files) if expand else [value] for value in written.values()]
    if math.prod(map(len, choices)) > MAX_COMBINATIONS:
        raise Refused(f"Its lists make more than {MAX_COMBINATIONS:,} cases.", "Split the test.")
    for chosen in product(*choices):
        yield _resolved(dict(zip(written, chosen, strict=True)), files)


def _choices(value: Json, files: Files) -> list[Json]:
    if isinstance(value, str) and value.startswith(FILE) and not names_script(value):
        with suppress(Refused):  # Reading the file reports that it is missing.
            return [f"{FILE}{path}" for path in files.matching(value)]
    return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]


def _resolved(written: dict[str, Json], files: Files) -> Variables:
    found = Variables(dict(written), {}, [])
    for name, value in written.items():
        try:
            if isinstance(value, str):
                found.values[name] = _read(name, value, files, found.files).removesuffix("\n")
        except Refused as error:
            found.values[name] = ""
            found.problems.append(Refused(f"Variable `{name}`: {error.message}", error.hint))
    templates = [name for name, value in found.values.items() if isinstance(value, str) and is_template(value)]
    for name in templates * _ROUNDS:
        if (reference := _REFERENCE.search(found.values[name])) and reference[1] in found.values.keys() - {name}:
            other = found.values[reference[1]]
            if isinstance(other, list | dict) or names_script(other):
                continue
            found.values[name] = found.values[name].replace(reference[0], render_jinja("{{ v }}", {"v": other}), 1)
            found.files.pop(name, None)
    for name in (name for name in templates if _would_be_rendered(found.values[name], found.values)):
        hint = "evaltrail sends a value as it is. Write out what it should be, or move that part into the prompt."
        found.problems.append(Refused(f"promptfoo runs the value of `{name}` as a template.", hint))
    return found


def _read(name: str, value: str, files: Files, whole: dict[str, Path]) -> str:
    if value.startswith("package:"):
        raise Refused("It comes from an npm package.", "Call the package from a script of your own.")
    if not value.startswith(FILE) or names_script(value):
        return value
    ending = (path := files.path(value)).suffix.lower()
    if ending in _OTHER_MEDIA:
        raise Refused(f"promptfoo turns a {ending} file into text.", "Save that text as a file, and name it instead.")
    if ending in (".yaml", ".yml"):
        return dumps(files.parse(path).raw)
    if ending in _IMAGES:
        image = files.checked(files.matching(value)[0]).read_bytes()
        text = f"data:{guess_type(path)[0] or 'image/webp'};base64,{b64encode(image).decode()}"
    else:
        text = files.text(path).strip()
    whole[name] = path
    return text


def _would_be_rendered(text: str, values: Mapping[str, Json]) -> bool:
    """True if a value is a template whose variables all exist. promptfoo leaves any other as it is."""
    try:
        return is_template(text) and jinja_variables(text) <= {*values, "env"}
    except Refused:
        return False
