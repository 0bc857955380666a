"""The rows that a source's rows refer to."""

from collections.abc import Mapping
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.project.specs import LinkSpec
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.spool import Row
from evaltrail.engine.sources.table import LoadedTable, match_field

Join = tuple[str, ...]


class Link(LoadedTable):
    """Its rows may share a key, as one product does in several orders."""

    def __init__(
        self, name: str, spec: LinkSpec, source: LoadedTable, folder: Path, environ: Mapping[str, str]
    ) -> None:
        self.name, self.many = name, spec.many
        with within(field="on"):
            self._ours = [source.field(field) for field in spec.on]
        self._theirs = [*spec.on.values()]
        self._places: dict[Join, list[int]] = {}
        super().__init__(spec, folder, environ)

    def of(self, row: Row) -> list[Row]:
        return [self.rows.at(place) for place in self._places.get(self._join(row), ())]

    def check(self, source: LoadedTable) -> list[str]:
        """Warnings of rows that link to nothing, or to one object twice. Two where one is meant are refused."""
        dangling, doubled, linked = [], [], False
        for row in source.rows.every():
            found = len(self._places.get(join := self._join(row), ()))
            linked |= bool(found)
            if not found and any(join):
                dangling.append(f"{source.unit} {row.line} ({self._said(join)})")
            elif found > 1 and not self.many:
                raise Refused(
                    f"{source.shown}, {source.unit} {row.line}: {self._said(join)} fits {counted(found, 'row')} of "
                    f"{self.shown}: {self.unit}s {listed([each.line for each in self.of(row)])}.",
                    "Set `many` to link to all of them, or leave only one.",
                    field="many",
                )
            elif found > 1 and self.key and len({each.key for each in self.of(row)}) < found:
                doubled.append(f"{source.unit} {row.line} ({self._said(join)})")
        if self.many and linked:  # an empty set is ordinary, unless every set is
            dangling = []
        said = {
            f"finds nothing in {self.shown}, and is left empty,": dangling,
            f"finds one key more than once in {self.shown}, and holds each,": doubled,
        }
        return [
            f"{source.shown}: the link {self.name!r} {what} for {counted(len(rows), 'row')}: {listed(rows, 3)}."
            for what, rows in said.items()
            if rows
        ]

    def _join(self, row: Row) -> Join:
        return tuple(_as_key(row.fields.get(field)) for field in self._ours)

    def _said(self, join: Join) -> str:
        return ", ".join(f"{field} {quoted(value)}" for field, value in zip(self._ours, join, strict=True))

    def _keep(self, reading: Reading, row: Row) -> None:
        self.lines.setdefault(row.key, row.line)
        join = tuple(_as_key(row.fields.get(match_field(field, row.fields) or field)) for field in self._theirs)
        if any(join):
            self._places.setdefault(join, []).append(self.rows.add(row))

    def _check_fields(self) -> None:
        super()._check_fields()
        with within(field="on"):
            for field in self._theirs:
                self.field(field)


def _as_key(value: Json) -> str:
    """A column of whole numbers with a gap in it is often saved as floats."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else decode(value)).strip()
