"""The pytest plug-in, which records marked tests as the trials of a run.

pytest loads this module, `watching` and `shared` in every test run, of any version and on any system. They import
nothing else of evaltrail until they meet a marked test or a suite file.
"""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path

import pytest

from evaltrail.pytest_plugin.shared import MARKER
from evaltrail.pytest_plugin.watching import Watcher

_MARKER_HELP = (
    f"{MARKER}(suite, min_pass_rate=None, must_pass=False, judge=None, connections=None, answer=None, messages=None, "
    "spans=False): record this test as a case of an evaltrail suite."
)


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    # pytest would compile all of a plug-in's package anew to rewrite its asserts, which takes seconds in each CI job.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("evaltrail")
    group = parser.getgroup("evaltrail", "evaluating LLM applications with evaltrail")
    group.addoption(
        "--evaltrail-baseline",
        action="append",
        default=[],
        metavar="RUN",
        help="Fail if a suite is worse than this run: a number, latest or a .evaltrail file. "
        "Write it as --evaltrail-baseline=RUN, once for each suite.",
    )
    group.addoption(
        "--evaltrail-accept-changes",
        action="store_true",
        help="Compare with the baseline using only this run's tests, because they were meant to change. "
        "It also allows a new suite to have no baseline.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER_HELP)
    if config.getoption("evaltrail_accept_changes") and not config.getoption("evaltrail_baseline"):
        raise pytest.UsageError("--evaltrail-accept-changes needs --evaltrail-baseline.")
    _refuse_separate_paths(config)
    config.pluginmanager.register(Watcher(config), "evaltrail-watcher")


def _refuse_separate_paths(config: pytest.Config) -> None:
    """pytest finds its rootdir and settings before it knows this option, so it takes a separate path for a test's."""
    folder, arguments = config.invocation_params.dir, config.invocation_params.args
    for option, value in pairwise(arguments):
        if option != "--evaltrail-baseline":
            continue
        if os.path.exists(path := os.path.normpath(folder / value)) and not Path(path).is_relative_to(folder):
            problem = f"pytest would look for its rootdir and settings beside {value}."
            raise pytest.UsageError(f"{problem} Write {option}={value}, with an equals sign.")
