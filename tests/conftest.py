import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support import skips

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
# For a longer search than CI has time for: pytest --hypothesis-profile thorough
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=4_000)
settings.load_profile("seeded")

# In each process that imports NumPy, its pool of threads would spin for a while.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_configure():
    """Every commit to a log waits for the disk, so temporary folders go in memory if it has room and runs programs."""
    if os.access("/dev/shm", os.W_OK):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 2**31 and not memory.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_collection_finish():
    """Stop the garbage collector from rescanning every imported module, which took a tenth of the tests' time."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    """CI sets EVALTRAIL_TEST_FAIL_ON_SKIP, so that a missing server or program can't switch tests off unnoticed."""
    if report.skipped and os.environ.get("EVALTRAIL_TEST_FAIL_ON_SKIP") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason not in skips.ALLOWED:
            report.outcome = "failed"
            report.longrepr = f"Skipped while EVALTRAIL_TEST_FAIL_ON_SKIP is set: {reason}"
    return report


@pytest.fixture(autouse=True, scope="session")
def _signals_as_in_a_terminal():
    """Under `nohup` or `&` these signals are ignored, also by the processes that tests start and then signal."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)  # Unlike SIG_IGN, a handler is not inherited.


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """No test may reach a real service through the developer's keys."""
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("EVALTRAIL_ACTOR", "tester")
    monkeypatch.setenv("EVALTRAIL_OUTAGE_WAIT", "0")  # Otherwise a server that fails on purpose is waited for.


@pytest.fixture
def public_data():
    folder = os.environ.get("EVALTRAIL_TEST_DATA")
    if not folder:
        pytest.skip(skips.NO_PUBLIC_DATA)
    return Path(folder)
