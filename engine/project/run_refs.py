from typing import TypeAlias

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import valid_text
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs, suites
from evaltrail.eventstore.queries.runs import RunRecord

RunRef: TypeAlias = int | str
"""A reference to a run: its number, `latest`, `SUITE@latest`, or its id."""


def find_run(log: Log, run: RunRef, *, deleted: bool = False) -> RunRecord:
    text = valid_text(str(run)).strip()
    if text == "latest" or text.endswith("@latest"):
        name = text.removesuffix("@latest")
        suite = None if text == "latest" else suites.id_for_runs(log, name)
        if not (found := runs.newest_first(log, suite, limit=1)):
            whose = f"The suite {name!r}" if suite else "This project"
            raise Refused(
                f"{whose} has no runs yet.", "Start one with `evaltrail run start`.", tui_hint="Press r to start one."
            )
        return found[0]
    numbered = text.isascii() and text.isdigit() and len(text) < 20
    record = runs.by_number(log, int(text)) if numbered else runs.by_id(log, text)
    if record is None:
        raise Refused(
            f"There is no run {text!r}.",
            "Give a number from `evaltrail run list`, latest or SUITE@latest.",
            tui_hint="Give a number from Runs, or latest.",
        )
    if record.deleted and not deleted:
        raise Refused(f"Run {record.started.number} has been deleted.")
    return record
