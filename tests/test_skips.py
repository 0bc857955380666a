"""In CI, a test that skips is a failure."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest
from support import skips

def test_in_its_body(): pytest.skip("no server")
@pytest.mark.skip(reason="no server")
def test_by_a_mark(): pass
def test_as_root(): pytest.skip(skips.ROOT_IGNORES_PERMISSIONS)
def test_without_public_data(public_data): pass
"""


@pytest.mark.parametrize(("strict", "summary"), [("1", "1 failed, 2 skipped, 2 errors"), ("", "5 skipped")])
def test_only_the_allowed_skips_pass_in_ci(tmp_path, strict, summary):
    here = Path(__file__).parent
    shutil.copy(here / "conftest.py", tmp_path)
    (tmp_path / "test_running.py").write_text(TESTS)
    (tmp_path / "test_collecting.py").write_text("import pytest\npytest.importorskip('absent_package')")
    environ = {"PYTHONPATH": str(here), "EVALTRAIL_TEST_FAIL_ON_SKIP": strict, "EVALTRAIL_TEST_DATA": ""}
    command = [sys.executable, "-m", "pytest", "--quiet", "--numprocesses=1", f"--basetemp={tmp_path / 'temp'}"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | environ, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(f"{summary} in "), done.stdout
    assert done.returncode == (1 if strict else 0)
