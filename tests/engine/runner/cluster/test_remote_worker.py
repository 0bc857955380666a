from contextlib import closing

from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.engine.calls.targets.registry import TARGET_KINDS
from evaltrail.engine.project.project import Project
from evaltrail.engine.runner.cluster.remote_worker import RemoteCall, RemoteWorker, WorkerConfig
from evaltrail.eventstore.queries import suites
from support.extra_kinds import Parrot
from support.projects import until, write_suite


def test_an_unexpected_exception_in_a_target_kind_fails_only_its_call(tmp_path, monkeypatch):
    monkeypatch.setitem(TARGET_KINDS.built_in, Parrot.kind, Parrot)
    target = {"name": "bot", "kind": "parrot", "options": {"text": "crash"}}
    write_suite(tmp_path, cases=[{"n": 1}], targets=[target]).suites.apply("suite.json")
    suite = suites.named(Project(tmp_path).log, "s")
    with closing(RemoteWorker("test", WorkerConfig(suite, timeout=60, concurrency=1, earlier_errors=0))) as worker:
        for step in (RemoteCall(1, "open", (suite.targets,)), RemoteCall(2, "call", (suite.targets[0].id, {}, {}))):
            worker.submit([step])
            [answer] = until(worker.collect)
    assert (type(answer.error), str(answer.error)) == (CallFailed, "The target can't be called (KeyError: 'crash').")
