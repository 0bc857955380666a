"""Tables for `evaltrail rag`, and a judge for them."""

import csv
import json

import openpyxl

HEADER = ["question", "standard_answer", "recall_docs", "model_answer"]


def write_table(file, *rows):
    if file.suffix == ".csv":
        with file.open("w", encoding="utf-8-sig", newline="") as text:
            csv.writer(text, delimiter=";").writerows(rows)
        return
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file)


def approving_judge(request):
    """Reply to a `ModelServer` request as a RAG judge that finds nothing wrong."""
    asked = request.body["response_format"]["json_schema"]["schema"]["properties"]
    return json.dumps({name: {"reason": "So.", "verdict": name not in ("hallucinated", "declined")} for name in asked})
