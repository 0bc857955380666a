"""Renders the preview of an import or a source: counts, columns with their types, and the first rows."""

from rich.text import Text

from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import as_text
from evaltrail.engine import ImportPreview
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.widgets.listing import Column, align_row, as_line, fit_widths, heading


def preview_text(preview: ImportPreview, width: int) -> Text:
    edit = preview.edit
    counts = [f"add {counted(edit.added, 'case')}", f"update {edit.edited:,}"]
    counts += [f"remove {edit.removed:,}"] if edit.removed else []
    summary = f"Would {listed(counts)}." if edit.changed else "Would change nothing: the suite has these rows."
    lines = [Text(summary, "bold")]
    if preview.new_columns:
        lines.append(Text(one_line(f"New columns: {', '.join(preview.new_columns)}", 2 * width)))
    lines += [literal(f"! {warning}", "yellow") for warning in edit.warnings]
    columns = [Column(name) for name in ("case", *preview.columns)]
    rows = [[heading(column) for column in columns], [Text(type, "dim") for type in ("", *preview.columns.values())]]
    for name, row in zip(preview.first_names, preview.first_rows, strict=True):
        rows.append([as_line(name), *(as_line(as_text(row.get(column))) for column in preview.columns)])
    widths = fit_widths(columns, [max(cell.cell_len for cell in cells) for cells in zip(*rows, strict=True)], width)
    lines += [Text(), *(align_row(columns, widths, row) for row in rows)]
    if beyond := [f"{column.title} ({preview.columns[column.title]})" for column in columns[len(widths) :]]:
        lines.append(Text(one_line(f"Also {listed(beyond, 30)}."), "dim"))
    return Text("\n").join(lines)
