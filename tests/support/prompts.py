"""Runs a suite of one target, for tests of prompts."""

from support.projects import run_suite, write_suite
from support.targets import write

USER = {"role": "user", "content": "{{ q }}"}


def prompted(folder, kind, options, *cases, server=None, files=None, target=None, **suite):
    """Write a suite whose target `t` has these options, and return its Workspace. A chat target calls `server`."""
    write(folder, files or {})
    if kind == "chat":
        options = {"connection": "c", "model": "m"} | options
        suite["connections"] = [{"name": "c", "base_url": server.url, "prices": {"m": {"input": 1, "output": 1}}}]
    targets = [{"name": "t", "kind": kind, "options": options} | (target or {})]
    return write_suite(folder, targets=targets, cases=list(cases or [{"q": "Hi"}]), **suite)


def details(workspace, **options):
    run = run_suite(workspace, **({"concurrency": 1} | options))
    trials = sorted(workspace.trials.list(run.id), key=lambda trial: (trial.case, trial.target))
    return [workspace.trials.get(run.id, trial.key) for trial in trials]


def results(workspace, **options):
    """Run the suite, and return each trial's error or else its output."""
    return [each.trial.error or each.trial.output for each in details(workspace, **options)]
