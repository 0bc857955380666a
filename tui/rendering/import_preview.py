"""Renders the preview of an import or a source: counts, columns with their types, and the first rows."""

from rich.text import Text

from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import ImportPreview
from evaltrail.engine.frontend import checks_in_brief
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.widgets.listing import Column, align_row, as_line, fit_widths, heading


def preview_text(preview: ImportPreview, width: int) -> Text:
    edit = preview.edit
    counts = [f"add {counted(edit.added, 'case')}", f"update {edit.edited:,}"]
    counts += [f"remove {edit.removed:,}"] if edit.removed else []
    summary = f"Would {listed(counts)}." if edit.changed else "Would change nothing: the suite has these rows."
    lines = [Text(summary, "bold")]
    lines += [literal(f"{each}.") for each in edit.selections]
    if preview.new_columns:
        lines.append(Text(one_line(f"New columns: {', '.join(preview.new_columns)}", 2 * width)))
    lines += [literal(f"! {warning}", "yellow") for warning in edit.warnings]
    has_checks = any(preview.first_checks)
    types = [("case", ""), *preview.columns.items(), *([("checks", "")] if has_checks else [])]
    columns = [Column(name) for name, _ in types]
    rows = [[heading(column) for column in columns], [Text(type, "dim") for _, type in types]]
    for name, row, checks in zip(preview.first_names, preview.first_rows, preview.first_checks, strict=True):
        cells = [name, *(as_text(row.get(column)) for column in preview.columns)]
        rows.append([*map(as_line, [*cells, checks_in_brief(checks)] if has_checks else cells)])
    widths = fit_widths(columns, [max(cell.cell_len for cell in cells) for cells in zip(*rows, strict=True)], width)
    lines += [Text(), *(align_row(columns, widths, row) for row in rows)]
    if beyond := [f"{name} ({type})" if type else name for name, type in types[len(widths) :]]:
        lines.append(Text(one_line(f"Also {listed(beyond, 30)}."), "dim"))
    return Text("\n").join(lines)
