"""The preview of what an import or a source would add to a suite."""

from dataclasses import asdict, dataclass, field

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import Value, plain
from evaltrail.engine.editing.editor import Edit


@dataclass(frozen=True)
class ImportPreview:
    edit: Edit
    rows: int
    columns: dict[str, str]
    """Maps the name of each column that the imported rows fill to its type."""
    new_columns: dict[str, str]
    """Maps the name of each column that the import would create to its type."""
    first_names: list[str]
    first_rows: list[dict[str, Value]]
    """The values of the first few cases, by column name, parsed as each column's type."""
    first_checks: list[list[Json]] = field(default_factory=list)
    """The checks of the same cases, as they are written in a suite file."""

    def as_json(self) -> Json:
        first = zip(self.first_names, self.first_rows, self.first_checks, strict=True)
        return asdict(self.edit) | {
            "rows": self.rows,
            "columns": [
                {"name": name, "type": type, "new": name in self.new_columns} for name, type in self.columns.items()
            ],
            "first_rows": [
                {"name": name, "values": plain(values)} | ({"checks": checks} if checks else {})
                for name, values, checks in first
            ],
        }
