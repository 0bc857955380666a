"""Projects whose every text can be searched for, in the bytes of their files."""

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


def stored(folder):
    """Read by another process, since closing the log's file here would drop this one's locks on it."""
    files = [file for file in (folder / ".evaltrail").rglob("*") if file.is_file()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout
