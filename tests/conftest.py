import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
    """Otherwise the collector walks every imported module again and again, for a tenth of the tests' time."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """No test may reach a real service through the developer's keys."""
    for name in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("EVALTRAIL_ACTOR", "tester")


@pytest.fixture
def public_data():
    folder = os.environ.get("EVALTRAIL_TEST_DATA")
    if not folder:
        pytest.skip("EVALTRAIL_TEST_DATA does not name the folder of public data sets")
    return Path(folder)
