"""`evaltrail run matrix`, which prints a run's cases by its targets."""

import sys
from collections.abc import Iterable
from itertools import chain, islice
from typing import Annotated

import typer
from rich.cells import cell_len
from rich.text import Text

from evaltrail.cli.declarations import limit_option, option
from evaltrail.cli.options import AsJson, Run, Where, open_workspace
from evaltrail.cli.printing import note, output_width, print_json_list, say
from evaltrail.cli.tables import Cell, print_table
from evaltrail.domain.text.wording import counted
from evaltrail.engine import Matrix, MatrixRow
from evaltrail.engine.frontend import matrix_wording
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.matrix_cells import GAP, case_width, cell_line, mark_strip

_LISTED_CASES = 50
_MEASURED_ROWS = 200
_NARROWEST_OUTPUT = 12
_WIDTH_IN_A_PIPE = 60


def matrix(
    ctx: typer.Context,
    run: Run = "latest",
    disagree: Annotated[bool, option("--disagree", "Keep only cases where the targets' outcomes differ.")] = False,
    target: Annotated[
        list[str] | None, option("--target NAME", "Include only this target. Repeatable.", completes="target")
    ] = None,
    search: Annotated[str, option("--search TEXT", "Search case names and values, outputs, errors and notes.")] = "",
    where: Where = None,
    limit: Annotated[
        int | None, limit_option(f"List N cases; 0 is all. Default: {_LISTED_CASES}, or all in JSON.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a table of a run's cases by its targets, with each outcome and the start of each output."""
    trials = open_workspace(ctx).trials
    found = trials.matrix(run, targets=target or (), disagree=disagree, text=search, where=where or ())
    shown = min(found.count, _LISTED_CASES if limit is None and not as_json else limit or found.count)
    if as_json:
        print_json_list(row.as_json() for row in islice(found, shown))
    else:
        if shown:
            _print_rows(found, islice(found, shown))
        if not found.matching:
            note(f"Run {found.run.run} has no {'such cases' if search or where else 'trials to show'}.")
        elif len(found.targets) > 1:
            say(("\n" if shown else "") + matrix_wording.disagreement(found))
        if shown < found.count:
            note(f"{shown:,} of {counted(found.count, 'case')}. --limit 0 shows all.", "dim")
    if missing := matrix_wording.not_started(found):
        note(missing)


def _print_rows(found: Matrix, rows: Iterable[MatrixRow]) -> None:
    first = list(islice(rows, _MEASURED_ROWS))
    label = "Whole run" if found.filtered else "Pass rate"
    names = [one_line(target.name) for target in found.targets]
    rates = [matrix_wording.pass_rate(target) for target in found.targets]
    name_width, width = None, _WIDTH_IN_A_PIPE
    if sys.stdout.isatty():
        name_width = max(len(label), case_width((row.case for row in first), output_width()))
        width = (output_width() - name_width) // len(names) - GAP
    marks_only = width < _NARROWEST_OUTPUT
    if marks_only or max(map(cell_len, names)) > width:
        numbers = [str(number) for number in range(1, len(names) + 1)]
        print_table(
            ["#", "Target", "Pass rate of the whole run" if found.filtered else label],
            zip(numbers, names, rates, strict=True),
            right=[0, 2],
            wrap=True,
        )
        say()
        names = numbers

    # Without room for numbered columns, a row's marks stand together, in the order of the targets.
    together = width < (len(f"✓ {found.run.iterations:,}/{found.run.iterations:,}") if found.run.iterations > 1 else 2)

    def line(row: MatrixRow) -> list[Cell]:
        cells = [cell_line(cell, found.run, 0 if marks_only else width) for cell in row.cells]
        return [one_line(row.case, name_width), *([mark_strip(row)] if together else cells)]

    names = [f"Targets 1 to {len(names)}"] if together else names
    heading = [] if marks_only else [[Text(label, "dim"), *(Text(rate, "bold") for rate in rates)]]
    print_table(["Case", *names], chain(heading, map(line, chain(first, rows))), whole=range(1, len(names) + 1))
    if marks_only:
        note("There is no room for outputs. Choose a few targets with --target, or use a pipe.", "dim")
