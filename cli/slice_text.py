"""Prints the slices of a run and of a comparison."""

import shlex
from collections.abc import Mapping, Sequence

from rich.text import Text

from evaltrail.cli.printing import say
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine import ComparedSlice, RunView, Slice, SliceSearch
from evaltrail.engine.frontend import slice_wording as wording
from evaltrail.presentation.trial_wording import STYLES

VERDICT_STYLES = {"better": STYLES["passed"], "worse": STYLES["failed"]}


def with_slices_json(run: Json, slices: Mapping[str, Sequence[Slice]]) -> Json:
    """Return a run's JSON with `slices` in each target."""
    targets = [target | {"slices": list(map(vars, slices[target["name"]]))} for target in run["targets"]]
    return run | {"targets": targets}


def print_run_slices(run: RunView, slices: Mapping[str, Sequence[Slice]]) -> None:
    for target in run.targets:
        for column, own in wording.by_column(slices[target.name]).items():
            say()
            say(f"{target.name} by {column}, weakest first", "bold")
            _print_table(column, own, wording.slice_rows(own))
            if note := wording.overlap_note(own, run, target):
                say(note, "dim", indent=2)
    say()
    if not (first := next((own[0] for own in slices.values() if own), None)):
        say("There are no slices, since no case has an outcome.")
    else:
        say(f"One slice's trials:  evaltrail run results {run.run} --where {shlex.quote(first.where)}", "dim")


def print_compared_slices(slices: Sequence[ComparedSlice], names: tuple[str, str]) -> None:
    for column, own in wording.by_column(slices).items():
        say()
        say(f"By {column}, worst first", "bold")
        _print_table(column, own, wording.change_rows(own))
        say(wording.correction_note(own), "dim", indent=2)
        for note in wording.change_notes(own, names):
            say(note, STYLES["error"], indent=2)


def print_search(search: SliceSearch, names: tuple[str, str], *, indent: int) -> None:
    """Print how many slices were looked at, and then those that got worse."""
    if said := wording.search_in_words(search):
        say(said, f"bold {STYLES['failed']}" if search.worse else "", indent=indent)
    for sentence in wording.worse_in_words(search, names):
        say(sentence, STYLES["failed"], indent=indent + 2)


def _print_table(column: str, slices: Sequence[Slice | ComparedSlice], rows: Sequence[Mapping[str, str]]) -> None:
    def cells(row: Mapping[str, str]) -> list[Cell]:
        return [Text(cell, VERDICT_STYLES.get(cell, "")) for cell in row.values()]

    headings = [column, *rows[0]]
    right = [index for index, heading in enumerate(headings) if index and heading in wording.NUMERIC_HEADINGS]
    labelled = ([wording.value_label(each), *cells(row)] for each, row in zip(slices, rows, strict=True))
    print_table(headings, labelled, right=right, whole=range(1, len(headings)), wrap=True, indent=2)
