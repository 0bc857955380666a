"""Validates and describes a suite's `output` setting, which says where each run's trials are added."""

import re
from pathlib import PurePath

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.engine.project.databases import check_database
from evaltrail.engine.project.specs import LOCATION_SETTINGS, OutputSpec

ENDINGS = (".csv", ".tsv", ".jsonl", ".xlsx")
SHEET = "Trials"


def stored_output(spec: OutputSpec) -> dict[str, Json] | None:
    """Validate an output setting and return its stored form, or None if it is empty."""
    given = OutputSpec.parse(spec.model_dump()).written()
    with within("The output", "output"):
        for key, value in given.items():
            if not value.strip() or "\0" in value:
                raise Refused(f"`{key}` is empty or holds a null character.", field=key)
        places = [key for key in LOCATION_SETTINGS if key in given]
        if len(places) > 1:
            raise Refused(f"It names {listed([f'`{key}`' for key in places])}.", "Keep one.", field=places[-1])
        if given and not places:
            raise Refused("`table` needs a database.", "Give `database` or `database_env` too.", field="table")
        if spec.path:
            _check_file(spec.path, spec.table)
        elif given:
            _check_table(spec)
    return given or None


def _check_file(path: str, sheet: str | None) -> None:
    ending = PurePath(path).suffix.lower()
    if "://" in path:
        raise Refused("`path` is a URL.", "Trials are added only to a local file, or to a database.", field="path")
    if ending not in ENDINGS:
        hint = f"End it in one of {', '.join(ENDINGS)}. For a SQLite file, give `database` and `table`."
        raise Refused(f"The name {path!r} doesn't say which format to write.", hint, field="path")
    if sheet and ending != ".xlsx":
        raise Refused(f"A {ending} file has no tables.", "Leave `table` out.", field="table")
    if sheet and not re.fullmatch(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')", sheet):
        hint = r"Use at most 31 characters, and none of [ ] : * ? / \."
        raise Refused(f"Excel allows no sheet named {sheet!r}.", hint, field="table")


def _check_table(spec: OutputSpec) -> None:
    check_database(spec.database, spec.database_env)
    if not spec.table:
        raise Refused("A database needs a `table`.", "Name one. It is created if it isn't there.", field="table")


def output_in_words(spec: OutputSpec) -> str:
    if spec.path:
        return f"the sheet {spec.table!r} of {spec.path}" if spec.table else spec.path
    return f"the table {spec.table!r} in {spec.database or f'${spec.database_env}'}" if spec.table else ""
