"""Loads a RAG table, recognizes its columns under their various names, and validates its rows."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.scoring.evaluators.documents import read_documents
from evaltrail.domain.scoring.evaluators.references import (
    check_references,
    letters,
    may_name_references,
    names_references,
    read_references,
)
from evaltrail.domain.suite.model import Source
from evaltrail.domain.text.wording import listed
from evaltrail.domain.values.typed import decode
from evaltrail.engine.sources.formats.grid import is_filled
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.formats.workbook import sheet_names
from evaltrail.engine.sources.loading import LoadedSource, Loader

QUESTION, REFERENCE, DOCUMENTS, ANSWER = "question", "standard_answer", "recall_docs", "model_answer"
COLUMNS = (QUESTION, REFERENCE, DOCUMENTS, ANSWER)
# Patterns for the names in Ragas, Ragas before 0.2, DeepEval, LlamaIndex and LangSmith, in lower case and without
# punctuation. A name as plain as `answer` counts only with its whole set.
_OTHER_HEADERS = (
    ("userinput", "reference", "retrievedcontexts", "response"),
    ("question", "groundtruth", "contexts", "answer"),
    ("input", "expectedoutput", "retrievalcontext", "actualoutput"),
    ("query", "referenceanswer", "contexts", "response"),
    ("inputs?(question|query)", "referenceanswer", "outputs(contexts?|documents)", "outputs(answer|output|response)"),
)
_REQUIRED = (QUESTION, DOCUMENTS, ANSWER)
_LIST_HINT = 'Write one text, or a JSON list such as ["first", "second"].'


def load_table(load: Loader, source: Source, root: Path) -> tuple[LoadedSource, dict[str, str]]:
    """Load and validate a RAG table. Return it with a map from each RAG column to its name in the table's header."""
    table = _load_sheet(load, source, root)
    _check_rows(table, fields := _with_reference(table, _fields_of(table)))
    return table, fields


def _load_sheet(load: Loader, source: Source, root: Path) -> LoadedSource:
    """Load a RAG table. If a workbook's sheet is ambiguous, pick the only sheet that has the RAG columns."""
    try:
        return load.read(source)
    except Refused as error:
        if error.field == "sheet" and "sheet" not in source.options:
            fitting = []
            for sheet in sheet_names(root / Path(source.options["path"]).expanduser()):
                with suppress(Refused):
                    _fields_of(table := load.read(replace(source, options=source.options | {"sheet": sheet})))
                    fitting.append(table)
            if len(fitting) == 1:
                return fitting[0]
        error.field = error.field or "path"
        raise


def _fields_of(table: LoadedSource) -> dict[str, str]:
    """Map each RAG column to its name in the table's header. Raise Refused if a required column is missing."""
    found = {}
    for column, pattern in _header_patterns(table).items():
        fields = [field for field in table.types if re.fullmatch(pattern, letters(field))]
        if len(fields) > 1:
            message = f"{table.shown}: {_names(fields)} could each be the column {column!r}."
            raise Refused(message, "Rename all but one.", field="path")
        if fields:
            found[column] = fields[0]
    if missing := [column for column in _REQUIRED if column not in found]:
        has = f"Its header has {_names(table.types)}." if table.types else "It is empty."
        hint = f"It needs {_names(_REQUIRED)}; `evaltrail rag --template FILE.xlsx` writes a blank table."
        lacks = f"no {'columns' if len(missing) > 1 else 'column'} {_names(missing)}"
        tui_hint = f"It needs {_names(_REQUIRED)}; Ctrl+B writes a blank table."
        raise Refused(f"{table.shown} has {lacks}. {has}", hint, field="path", tui_hint=tui_hint)
    return found


def _check_rows(table: LoadedSource, fields: Mapping[str, str]) -> None:
    if not table.lines:
        hint = "Fill in a row for each question under the header, and save it."
        raise Refused(f"{table.shown} has no questions.", hint, field="path")
    problems = Reading(Path(), table.shown, unit=table.unit)
    with within(field="path"):
        for row in table.rows.every():
            for column in (QUESTION, ANSWER):
                if not is_filled(row.fields.get(fields[column])):
                    problems.problem(row.line, f"{fields[column]!r} is empty.", "Fill it in, or take the row out.")
            try:
                read_documents(decode(row.fields.get(fields[DOCUMENTS])))
            except ValueError as error:
                problems.problem(row.line, f"In {fields[DOCUMENTS]!r}, {error}.", _LIST_HINT)
        problems.refuse_problems()
        if REFERENCE in fields:
            with within(f"{table.shown}, column {fields[REFERENCE]!r}"):
                check_references(
                    (f"{table.unit} {row.line}", row.fields.get(fields[REFERENCE])) for row in table.rows.every()
                )


def _header_patterns(table: LoadedSource) -> dict[str, str]:
    """Detect which tool's column names a table uses, and map each RAG column to the pattern for its name there."""

    def is_present(pattern: str) -> bool:
        return any(re.fullmatch(pattern, letters(field)) for field in table.types)

    sets = [dict(zip(COLUMNS, header, strict=True)) for header in (map(letters, COLUMNS), *_OTHER_HEADERS)]
    return next((names for names in sets if all(is_present(names[column]) for column in _REQUIRED)), sets[0])


def _with_reference(table: LoadedSource, fields: dict[str, str]) -> dict[str, str]:
    """Take the references from a field with any of their usual names, and warn of other fields that may hold them."""

    def has_values(field: str) -> bool:
        return any(read_references(decode(row.fields.get(field))) is not None for row in table.rows.every())

    spare = [field for field in table.types if field not in fields.values()]
    likely = [field for field in spare if may_name_references(field) or letters(field) == "answer"]
    others = list(filter(has_values, likely))
    usual = list(filter(names_references, others))
    if usual and not (REFERENCE in fields and has_values(fields[REFERENCE])):
        fields = fields | {REFERENCE: usual[0]}
        others.remove(usual[0])
    if others:
        used = fields.get(REFERENCE, REFERENCE)
        table.warnings.append(
            f"{table.shown}: references are read from {used!r} only, and not from {_names(others)}. "
            f"To judge against another column, name it {used!r}."
        )
    return fields


def _names(names: Iterable[str]) -> str:
    return listed([repr(name) for name in names], 12)
