"""The options that say how to read a table, and the preview of its rows that a dry run prints."""

from typing import Annotated

from evaltrail.cli.declarations import option
from evaltrail.cli.printing import print_edit, print_json, say, warn
from evaltrail.cli.tables import print_table
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import ImportPreview
from evaltrail.engine.frontend import checks_in_brief
from evaltrail.presentation.literal import one_line

_CELL_WIDTH = 60

Key = Annotated[str | None, option("--key COLUMN", "The field or path that identifies a row and names its case.")]
ChecksColumn = Annotated[str | None, option("--checks COLUMN", "The field that holds each row's checks.")]
Query = Annotated[str | None, option("--query SQL", "The query that selects the rows from a database.")]
Rows = Annotated[str | None, option("--rows PATH", "The path to the rows in JSON or YAML, such as data.queries.")]
Sheet = Annotated[str | None, option("--sheet NAME", "A workbook's sheet, by name or number. Default: detected.")]
Header = Annotated[int | None, option("--header LINE", "The line that names the columns.")]
Delimiter = Annotated[str | None, option("--delimiter TEXT", "The cell separator, like ; or tab. Default: detected.")]
Encoding = Annotated[str | None, option("--encoding NAME", "The file's encoding, such as cp1252. Default: detected.")]
_COLUMN = "Fill a column from a field or a path, as in question=field:inputs.messages.0.content. Repeatable."
_WHERE = "Take only rows whose field, path or column has this value. Also !=, <, <=, > and >=. Repeatable."
ImportedColumns = Annotated[list[str] | None, option("--column COLUMN=FEED", _COLUMN)]
RowsWhere = Annotated[list[str] | None, option("--where FIELD=VALUE", _WHERE)]
RowsSample = Annotated[int | None, option("--sample N", "Take a random sample of N of the matching rows.")]
RowsSeed = Annotated[int | None, option("--seed N", "The sample's seed. Default: 0.")]


def print_preview(preview: ImportPreview, as_json: bool) -> None:
    if as_json:
        warn(preview.edit.warnings)
        print_json(preview.as_json())
        return
    columns = ([name, type, "new" if name in preview.new_columns else ""] for name, type in preview.columns.items())
    print_table(["Column", "Type", ""], columns)
    if shown := len(preview.first_rows):
        say(f"\n{f'The first {shown} of ' if shown < preview.rows else ''}{counted(preview.rows, 'row')}:", "dim")
        rows = [
            [name, *(one_line(as_text(values.get(column)), _CELL_WIDTH) for column in preview.columns)]
            for name, values in zip(preview.first_names, preview.first_rows, strict=True)
        ]
        if has_checks := any(preview.first_checks):
            for row, checks in zip(rows, preview.first_checks, strict=True):
                row.append(one_line(checks_in_brief(checks), _CELL_WIDTH))
        print_table(["Case", *preview.columns, *(["Checks"] if has_checks else [])], rows)
    say()
    print_edit(preview.edit)
