"""Tells the user how to install a missing optional dependency.

No suggested command installs `evaltrail` from PyPI, since a package of that name there would be another project.
"""

import json
import shlex
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import Json

if TYPE_CHECKING:
    from importlib.metadata import Distribution


@contextmanager
def requiring_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn an ImportError into installation advice. `purpose` begins the message, such as `Reading Parquet`."""
    try:
        yield
    except ImportError:
        from importlib.metadata import distribution

        command = install_command(extra, distribution("evaltrail"), Path(sys.prefix))
        raise Refused(f"{purpose} needs the extra {extra!r}.", f"Install it with: {command}") from None


def install_command(extra: str, installed: "Distribution", environment: Path) -> str:
    return shlex.join(_as_uv_tool(extra, installed, environment) or _with_pip(extra, installed))


def _with_pip(extra: str, installed: "Distribution") -> list[str]:
    """Return a pip command that installs an extra's libraries. pip is available because sqlite-utils requires it."""
    listed = (each.partition(";") for each in installed.requires or ())
    libraries = [library.strip() for library, _, marker in listed if marker.strip() == f'extra == "{extra}"']
    return [sys.executable, "-m", "pip", "install", *libraries]


def _as_uv_tool(extra: str, installed: "Distribution", environment: Path) -> list[str] | None:
    """Return a `uv tool install` command that adds an extra, or None if evaltrail can't be reinstalled that way.

    The extra must be in uv's record of the tool, or the next upgrade would remove its packages.
    """
    receipt, recorded = environment / "uv-receipt.toml", installed.read_text("direct_url.json")
    if not (receipt.is_file() and recorded):
        return None
    tool, origin = tomllib.loads(receipt.read_text())["tool"], json.loads(recorded)
    own, *others = tool["requirements"]
    place = urlsplit(url := origin["url"])
    gone = place.scheme == "file" and not Path(unquote(place.path)).exists()
    if gone or own["name"] != "evaltrail" or any(set(each) - {"name", "extras", "specifier"} for each in others):
        return None
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}" + (f"@{vcs['requested_revision']}" if "requested_revision" in vcs else "")
    command = ["uv", "tool", "install"]
    command += ["--python", tool["python"]] if "python" in tool else []
    command += [word for each in others for word in ("--with", _named(each) + each.get("specifier", ""))]
    command += ["--editable"] if "editable" in own else []
    return [*command, f"{_named(own, extra)} @ {url}"]


def _named(requirement: Json, *more: str) -> str:
    extras = sorted({*requirement.get("extras", ()), *more})
    return f"{requirement['name']}[{','.join(extras)}]" if extras else str(requirement["name"])
