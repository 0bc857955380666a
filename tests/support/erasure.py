"""Projects in which each case has a unique text, so that tests can search the log's bytes for it."""

import sqlite3
import subprocess
from contextlib import closing

from evaltrail.eventstore.packed_traces import IS_PACKED, TraceReader
from support.projects import MATCH, run_suite, write_suite

BOT = """
def answer(question):
    print("printed " + question * 20)
    if "3" in question:
        raise ValueError("no answer to " + question)
    return "answer to " + question
"""


def secret(number):
    return f"secret-{number:05}"


def case(number):
    values = {"question": f"{secret(number)} asked", "expected": f"{secret(number)} wanted"}
    return {"name": f"{secret(number)} name", "values": values}


def project(folder, cases=4, runs=1):
    workspace = write_suite(folder, BOT, cases=[case(number) for number in range(cases)], evaluators=[MATCH])
    for _ in range(runs):
        run_suite(workspace)
    return workspace


def stored_bytes(folder):
    """Return the bytes of all files under .evaltrail/, and each packed trace whole, since packing splits texts."""
    # A subprocess reads them, because closing the log's file here would drop this process's locks on it.
    files = [file for file in (folder / ".evaltrail").rglob("*") if file.is_file()]
    stored = subprocess.run(["cat", *files], capture_output=True, check=True).stdout
    with closing(sqlite3.connect(f"file:{folder / '.evaltrail/log.db'}?mode=ro", uri=True)) as db:
        packed = db.execute(f"select trace from events where {IS_PACKED}")
        return stored + "".join(TraceReader(db).searchable(trace) for (trace,) in packed).encode()
