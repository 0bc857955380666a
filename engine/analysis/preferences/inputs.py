"""Chooses and reads the values of a case that are shown beside a pair of outputs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from evaltrail.domain.errors import unknown
from evaltrail.domain.suite.imported_ids import origin_id
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.paths import Path, parse_path
from evaltrail.domain.values.typed import Value
from evaltrail.engine.analysis.comparing.case_values import CaseValues
from evaltrail.engine.analysis.preferences.matching import Sides, guessed_inputs
from evaltrail.engine.analysis.preferences.pairs import PairedCase
from evaltrail.eventstore.log import Log


def check_columns(sides: Sides, names: Sequence[str]) -> None:
    known = [column.name for side in sides for column in side.suite.columns]
    if missing := [name for name in names if name not in known]:
        raise unknown("column", missing[0], dict.fromkeys(known), field="inputs")


class CaseInputs:
    """Reads the columns that the user chose, or else what either target was given."""

    def __init__(self, log: Log, sides: Sides, columns: Sequence[str] | None) -> None:
        self._sides, self._values = sides, CaseValues(log, *sides)
        # A column that was renamed between the runs is shown once, and the order of the sides must not matter.
        self._names = {each.id: min(old.name, new.name) for old, new in self._values.columns for each in (old, new)}
        guessed = [(1, path) for _, path in guessed_inputs(self._values)]
        found = self._named(columns) if columns else list(self._read_by_targets()) or guessed
        self._paths = dict(sorted({self._name(side, path): (side, path) for side, path in found}.items()))

    @property
    def names(self) -> list[str]:
        return list(self._paths)

    def read(self, cases: Sequence[PairedCase]) -> list[dict[str, Value]]:
        """Return each case's inputs by name, without the empty ones."""
        found: list[dict[str, Value]] = [{} for _ in cases]
        scopes = {
            side: list(self._values.scopes(side, [origin_id(c.pairs[0].outputs[side].executed.case) for c in cases]))
            for side in {side for side, _ in self._paths.values()}
        }
        for name, (side, path) in self._paths.items():
            for inputs, scope in zip(found, scopes[side], strict=True):
                with suppress(Missing):
                    if scope and (value := path.read(scope)) is not None:
                        inputs[name] = value
        return found

    def _name(self, side: int, path: Path) -> str:
        columns = self._sides[side].suite.columns_by_id()
        own, shown = columns[path.column or ""].name, path.display(columns).removeprefix("case").removeprefix(".")
        return shown.replace(own, self._names.get(path.column or "", own), 1)

    def _named(self, names: Sequence[str]) -> list[tuple[int, Path]]:
        known = {c.name: (at, Path("case", c.id)) for at, side in enumerate(self._sides) for c in side.suite.columns}
        return [known[name] for name in names if name in known]

    def _read_by_targets(self) -> Iterator[tuple[int, Path]]:
        outputs = {path.column for side in self._sides if (path := side.recorded_path)}
        for index, side in enumerate(self._sides):
            for path in map(parse_path, () if side.recorded_path else side.reads.values()):
                if path.root == "case" and path.column:
                    yield index, path
                elif path.root == "case":
                    yield from ((index, Path("case", each.id)) for each in side.suite.columns if each.id not in outputs)
