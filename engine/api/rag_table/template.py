"""Writes a blank RAG table. Guidance appears as tooltips, since a sample row might be evaluated by mistake."""

from io import BytesIO
from pathlib import Path

from xlsxwriter import Workbook

from evaltrail.domain.errors import Refused
from evaltrail.engine.api.rag_table.table import ANSWER, DOCUMENTS, QUESTION, REFERENCE
from evaltrail.engine.export.reports.sheet_cells import MAX_ROWS
from evaltrail.engine.project.file_access import atomic_write

_GUIDANCE = {
    QUESTION: "What the user asked.",
    REFERENCE: "The right answer. Optional: fill it in for every row, or for none.",
    DOCUMENTS: 'What retrieval found: one text, or a JSON list such as ["first", "second"]. Empty if it found nothing.',
    ANSWER: "What your application answered.",
}
_WIDTH = 45


def write_template(file: Path) -> None:
    if file.suffix.lower() != ".xlsx":
        raise Refused(f"The template is a workbook, and {file.name!r} doesn't end in .xlsx.")
    if file.is_file():
        raise Refused(f"{file} exists, and may be filled in.", "Choose another name, or remove it.")
    with Workbook(data := BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet("Questions")
        header = book.add_format({"bold": True, "bottom": 1})
        # As text, so that a spreadsheet makes no date of `1/2` and no formula of `- first`.
        cells = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        sheet.freeze_panes(1, 0)
        for place, (name, guidance) in enumerate(_GUIDANCE.items()):
            sheet.set_column(place, place, _WIDTH, cells)
            sheet.write_string(0, place, name, header)
            tip = {"validate": "any", "input_title": name, "input_message": guidance}
            sheet.data_validation(0, place, MAX_ROWS - 1, place, tip)
    with atomic_write(file) as draft:
        draft.write_bytes(data.getvalue())
