"""The pytest plug-in, which records marked tests as the trials of a run.

pytest loads this module, `watching` and `shared` in every test run, of any version and on any system. They import
nothing else of evaltrail until they meet a marked test or a suite file.
"""

from __future__ import annotations

import pytest

from evaltrail.pytest_plugin.shared import MARKER
from evaltrail.pytest_plugin.watching import Watcher

_MARKER_HELP = (
    f"{MARKER}(suite, min_pass_rate=None, must_pass=False, judge=None, connections=None, answer=None, messages=None): "
    "record this test as a case of an evaltrail suite."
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
        help="Fail if a suite is worse than this run: a number, latest or a .evaltrail file. Repeat it for each suite.",
    )
    group.addoption(
        "--evaltrail-accept-changes",
        action="store_true",
        help="Compare with the baseline using only this run's tests, because they were meant to change.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER_HELP)
    if config.getoption("evaltrail_accept_changes") and not config.getoption("evaltrail_baseline"):
        raise pytest.UsageError("--evaltrail-accept-changes needs --evaltrail-baseline.")
    config.pluginmanager.register(Watcher(config), "evaltrail-watcher")
