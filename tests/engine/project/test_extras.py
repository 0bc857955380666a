"""The command that a missing extra names, for each way of installing."""

import json
import shlex
import sys
from importlib.metadata import Distribution

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.engine.project.extras import install_command, requiring_extra

GIT = {"url": "https://example.com/e.git", "vcs_info": {"vcs": "git", "commit_id": "ab", "requested_revision": "v1"}}
WITH_PIP = [sys.executable, "-m", "pip", "install", "a[b]>=1", "c"]


def command(folder, origin, requirements=None):
    listed = ["always", 'a[b]>=1; extra == "sql"', 'c; extra == "sql"', 'd; extra == "s3"']
    (folder / "METADATA").write_text("Name: evaltrail\n" + "".join(f"Requires-Dist: {each}\n" for each in listed))
    (folder / "direct_url.json").write_text(json.dumps(origin))
    if requirements:
        (folder / "uv-receipt.toml").write_text(f"[tool]\nrequirements = [{requirements}]")
    return shlex.split(install_command("sql", Distribution.at(folder), folder))


def test_pip_is_asked_for_the_extras_libraries_and_never_for_evaltrail(tmp_path):
    assert command(tmp_path, GIT) == WITH_PIP
    with pytest.raises(Refused) as refusal, requiring_extra("parquet", "Reading Parquet"):
        raise ImportError
    assert "-m pip install 'pyarrow>=" in refusal.value.hint


def test_a_uv_tool_keeps_its_origin_its_extras_and_what_was_installed_with_it(tmp_path):
    found = command(tmp_path, GIT, '{name = "evaltrail", extras = ["s3"]}, {name = "x", specifier = ">=2"}')
    assert found == ["uv", "tool", "install", "--with", "x>=2", "evaltrail[s3,sql] @ git+https://example.com/e.git@v1"]


def test_a_uv_tool_whose_wheel_is_gone_gets_the_libraries_from_pip(tmp_path):
    wheel = tmp_path / "my wheel.whl"
    assert command(tmp_path, {"url": wheel.as_uri()}, '{name = "evaltrail"}') == WITH_PIP
    wheel.touch()
    assert (
        command(tmp_path, {"url": wheel.as_uri()}, '{name = "evaltrail"}')[-1] == f"evaltrail[sql] @ {wheel.as_uri()}"
    )
