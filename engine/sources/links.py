"""Links, which join a source's rows to the rows of another table."""

from collections.abc import Mapping
from pathlib import Path

from evaltrail.domain.errors import Refused, within
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text, decode, quoted
from evaltrail.engine.project.specs import LinkSpec
from evaltrail.engine.sources import field_paths
from evaltrail.engine.sources.formats.reading import Reading
from evaltrail.engine.sources.spool import Row
from evaltrail.engine.sources.table import LoadedTable

JoinValues = tuple[str, ...]


class Link(LoadedTable):
    """A table that is joined to a source. Its rows may share a key, as when one product is in several orders."""

    def __init__(self, name: str, spec: LinkSpec, folder: Path, environ: Mapping[str, str]) -> None:
        self.name, self.many = name, spec.many
        self._source_fields, self._own_fields = [*spec.on], [*spec.on.values()]
        self._offsets: dict[JoinValues, list[int]] = {}
        super().__init__(spec, folder, environ)

    def rows_for(self, row: Row) -> list[Row]:
        return [self.rows.read_at(offset) for offset in self._offsets.get(self._join_values(row), ())]

    def check(self, source: LoadedTable) -> list[str]:
        """Return warnings about the join to `source`. Raise Refused if a row has several matches and `many` is off."""
        with within(field="on"):
            self._source_fields = [source.field(field) for field in self._source_fields]
        dangling, doubled, linked = [], [], False
        for row in source.rows.every():
            found = len(self._offsets.get(join := self._join_values(row), ()))
            linked |= bool(found)
            if not found and any(join):
                dangling.append(f"{source.unit} {row.line} ({self._describe(join)})")
            elif found > 1 and not self.many:
                raise Refused(
                    f"{source.shown}, {source.unit} {row.line}: {self._describe(join)} fits {counted(found, 'row')} of "
                    f"{self.shown}: {self.unit}s {listed([each.line for each in self.rows_for(row)])}.",
                    "Set `many` to link to all of them, or leave only one.",
                    field="many",
                )
            elif found > 1 and self.key and len({each.key for each in self.rows_for(row)}) < found:
                doubled.append(f"{source.unit} {row.line} ({self._describe(join)})")
        if self.many and linked:  # an empty set is ordinary, unless every set is
            dangling = []
        problems = {
            f"finds nothing in {self.shown}, and is left empty,": dangling,
            f"finds one key more than once in {self.shown}, and holds each,": doubled,
        }
        return [
            f"{source.shown}: the link {self.name!r} {what} for {counted(len(rows), 'row')}: {listed(rows, 3)}."
            for what, rows in problems.items()
            if rows
        ]

    def _join_values(self, row: Row) -> JoinValues:
        return tuple(_as_key(field_paths.read(row.fields, field)) for field in self._source_fields)

    def _describe(self, join: JoinValues) -> str:
        return ", ".join(f"{field} {quoted(value)}" for field, value in zip(self._source_fields, join, strict=True))

    def _keep(self, reading: Reading, row: Row) -> None:
        self.lines.setdefault(row.key, row.line)
        join = tuple(_as_key(field_paths.read(row.fields, field)) for field in self._own_fields)
        if any(join):
            self._offsets.setdefault(join, []).append(self.rows.add(row))

    def _check_fields(self) -> None:
        super()._check_fields()
        with within(field="on"):
            for field in self._own_fields:
                self.field(field)


def _as_key(value: Json) -> str:
    """Return a value as text to join on. 7.0 becomes "7", since integers with gaps are often saved as floats."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else decode(value)).strip()
