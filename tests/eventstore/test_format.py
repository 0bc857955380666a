import re
import subprocess
import sys

import pytest
from msgspec.structs import fields

from evaltrail.domain.events.registry import EVENT_TYPES
from evaltrail.eventstore.projections.registry import TABLES
from support import erasure, long_traces
from support.formats import first_log
from support.histories import History, log_file, sql
from support.manual import ROOT
from support.model_server import ModelServer

PAGE = (ROOT / "docs/log-format.md").read_text()


@pytest.fixture
def first_format(tmp_path):
    return first_log(tmp_path)


def check_as_documented(workspace):
    """Runs the page's program with the standard library alone."""
    program = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    done = subprocess.run([sys.executable, "-ISc", program, log_file(workspace)], capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


def test_the_documented_program_arrives_at_our_head(tmp_path):
    workspace = History(tmp_path, seed=0).take(60)
    assert check_as_documented(workspace) == workspace.verify().head


@pytest.mark.parametrize("change", ["operation = 1", "content = '{}'", "trace = null"])
def test_the_documented_program_finds_what_we_find(first_format, change):
    assert check_as_documented(first_format) == first_format.verify().head
    [(position,)] = sql(first_format, "select min(position) from events where trace is not null")
    sql(first_format, f"update events set {change} where position = ?", position)
    assert check_as_documented(first_format) == f"event {position} is at fault"
    assert first_format.verify().position == position


def test_the_documented_program_accepts_what_was_erased_and_no_other_loss(tmp_path):
    workspace = erasure.project(tmp_path, runs=2)
    workspace.cases.redact("s", erasure.case(0)["name"])
    workspace.runs.prune(1, outputs=True)
    workspace.runs.prune(2)
    assert check_as_documented(workspace) == workspace.verify().head
    [(position,)] = sql(workspace, "select max(position) from events where type = 'TrialExecuted' and content not null")
    sql(workspace, "update events set content = null, content_salt = null where position = ?", position)
    assert check_as_documented(workspace) == f"event {position} is at fault"


def test_the_documented_program_follows_the_references_of_packed_traces(tmp_path):
    with ModelServer(long_traces.model) as server:
        workspace = long_traces.project(tmp_path, server, [[long_traces.prose(seed)] for seed in range(3)])
        for reuse in (False, True):
            long_traces.run(workspace, reuse=reuse)
    workspace.runs.prune(1, outputs=True)
    workspace.history.redact_text(long_traces.prose(1)[:8])
    assert check_as_documented(workspace) == workspace.verify().head
    [(position,)] = sql(workspace, "select max(position) from events where instr(trace, '\"escaped\"')")
    sql(workspace, "update events set trace = json_replace(trace, '$[1][0][0]', 9999) where position = ?", position)
    assert check_as_documented(workspace) == f"event {position} is at fault"
    assert workspace.verify().position == position


def test_every_event_type_is_documented_with_each_field_in_its_part():
    documented = {}
    for types, *parts in re.findall(r"^\| (`[A-Z][^|]*)\|([^|]*)\|([^|]*)\|([^|]*)\|$", PAGE, re.MULTILINE):
        documented |= dict.fromkeys(re.findall(r"\w+", types), tuple(set(re.findall(r"[\w?]+", p)) for p in parts))
    actual = {name: (set(), set(), set()) for name in EVENT_TYPES}
    for name, kind in EVENT_TYPES.items():
        for field in (each for each in fields(kind)[1:] if each.name != "read_from"):  # which is never stored
            part = 1 if field.name in kind.content else 2 if field.name in kind.trace else 0
            actual[name][part].add(field.name + ("" if field.required else "?"))
    assert documented == actual


def test_every_table_and_column_is_documented(first_format):
    columns = [row[1] for row in sql(first_format, "pragma table_info(events)")]
    assert not [name for name in [*TABLES, *columns] if f"`{name}`" not in PAGE]
