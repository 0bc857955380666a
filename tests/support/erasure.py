"""Projects in which each case has a unique text, so that tests can search the log's bytes for it."""

import subprocess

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
    """Return the bytes of all files under .evaltrail/."""
    # A subprocess reads them, because closing the log's file here would drop this process's locks on it.
    files = [file for file in (folder / ".evaltrail").rglob("*") if file.is_file()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout
