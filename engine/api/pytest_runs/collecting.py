"""Makes suites and cases of the marked tests that pytest has collected."""

import inspect
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.results.fingerprints import callable_fingerprint
from evaltrail.domain.text.jsontext import Json, digest, same, valid_text
from evaltrail.domain.text.secrets import Secrets
from evaltrail.domain.values.typed import encode
from evaltrail.engine.api.pytest_runs.code import CodeDigests, Function
from evaltrail.engine.api.pytest_runs.model import CollectedCase, CollectedSuite
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.variables import secret_values
from evaltrail.engine.suitefile.python_data import stored_value
from evaltrail.eventstore.queries import cases, suites

SUITE_SETTINGS = ("min_pass_rate", "judge", "connections", "answer", "messages")
_EXAMPLE = '@pytest.mark.evaltrail("support")'
_LONGEST_ID = 200
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")


class Marker(NamedTuple):
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


@dataclass(eq=False)
class MarkedTest:
    file: Path
    name: str
    """The test's id within its file, such as `TestBot::test_answers[refund]`."""
    markers: Sequence[Marker]
    """The test's `evaltrail` markers, the closest first."""
    parameters: Mapping[str, Any]
    function: Function
    owner: type | None
    fixtures: Sequence[Function]
    selected: bool


class Placement(NamedTuple):
    suite: CollectedSuite
    case: CollectedCase


def collect_suites(
    project: Project, rootdir: Path, tests: Sequence[MarkedTest], whole_files: Collection[Path] | None
) -> dict[MarkedTest, Placement]:
    """Give each test its suite and case, unless none of the suite's tests is selected.

    `whole_files` are the files of which pytest collected every test, or None if it was told to look only for some.
    """
    by_suite: dict[str, list[MarkedTest]] = {}
    for test in tests:
        with within(_full_name(project.root, test)):
            by_suite.setdefault(_suite_name(test), []).append(test)
    secrets = Secrets(secret_values(project.environ(), ()))
    # The log may be above or below pytest's rootdir, and pytest's paths may go through a symbolic link.
    top = next((folder for folder in rootdir.parents if folder.resolve() == project.root), rootdir)
    whole = None if whole_files is None else set(map(_real, whole_files))
    placed: dict[MarkedTest, Placement] = {}
    for name, own in by_suite.items():
        if not any(test.selected for test in own):
            continue
        files = {test.file for test in own}
        real, earlier = set(map(_real, files)), _files_of_stored_tests(project, name)
        fixtures = {id(fixture): fixture for test in own for fixture in test.fixtures}
        code = CodeDigests(top, [test.function for test in own], fixtures.values(), files | (earlier - real))
        suite = CollectedSuite(
            name=name,
            settings=_settings(project.root, name, own),
            cases=_cases(project.root, name, own, code, secrets),
            partial=whole is None or not real | earlier <= whole or not all(test.selected for test in own),
            # Tests can call anything, so no two runs may ever be taken to have tested the same thing.
            fingerprint=callable_fingerprint(code.of_application(), digest(None), new_id()),
        )
        placed |= {test: Placement(suite, case) for test, case in zip(own, suite.cases, strict=True)}
    return placed


@lru_cache(maxsize=64)
def _real(file: Path) -> Path:
    return file.parent.resolve() / file.name


def _files_of_stored_tests(project: Project, name: str) -> set[Path]:
    """Return the files that still exist among those that the suite's stored cases came from."""
    stored = suites.by_name(project.log, name)
    names = {base["name"].partition("::")[0] for base in cases.bases(project.log, stored.id).values()} if stored else ()
    return {file for each in names if os.path.isfile(file := Path(os.path.normpath(project.root / each)))}


def _suite_name(test: MarkedTest) -> str:
    for marker in test.markers:
        if len(marker.args) > 1 or not all(isinstance(each, str) for each in marker.args):
            raise Refused("The marker takes one suite's name, and then only keyword arguments.", f"Write {_EXAMPLE}.")
    if not (names := [marker.args[0] for marker in test.markers if marker.args]):
        raise Refused("The marker names no suite.", f"Write {_EXAMPLE}.")
    return valid_text(names[0])


def _arguments(suite: str, test: MarkedTest) -> list[tuple[str, Any]]:
    """Return the arguments of a test's markers, apart from those of another suite, which a closer one overrides."""
    markers = (each for each in test.markers if not each.args or valid_text(each.args[0]) == suite)
    return [(name, value) for marker in markers for name, value in marker.kwargs.items()]


def _settings(root: Path, suite: str, tests: Sequence[MarkedTest]) -> dict[str, Json]:
    found: dict[str, tuple[Json, MarkedTest]] = {}
    for test in tests:
        for name, value in _arguments(suite, test):
            with within(_full_name(root, test)):
                if name not in (*SUITE_SETTINGS, "must_pass"):
                    raise unknown("argument of the marker", name, (*SUITE_SETTINGS, "must_pass"))
                if name == "must_pass" and not isinstance(value, bool):
                    raise Refused("`must_pass` should be True or False.")
                if name == "must_pass" or value is None:
                    continue
                first, other = found.setdefault(name, (stored := encode(value), test))
                if not same(first, stored):
                    raise Refused(
                        f"Its marker gives {suite!r} another `{name}` than that of {_full_name(root, other)}.",
                        "A suite has one, so give it on one marker, or the same on all.",
                    )
    return {name: value for name, (value, _) in found.items()}


def _cases(
    root: Path, suite: str, tests: Sequence[MarkedTest], code: CodeDigests, secrets: Secrets
) -> list[CollectedCase]:
    found, seen = [], Counter[str]()
    for test in tests:
        seen[name := _full_name(root, test, secrets)] += 1
        must_pass = (value for key, value in _arguments(suite, test) if key == "must_pass")
        case = CollectedCase(
            name=name if seen[name] == 1 else f"{name} ({seen[name]})",
            values={key: secrets.mask(_stored_parameter(root, value)) for key, value in test.parameters.items()},
            code=code.of_test(test.function, test.owner, test.fixtures),
            must_pass=next(must_pass, False),
            selected=test.selected,
        )
        found.append(case)
    return found


def _full_name(root: Path, test: MarkedTest, secrets: Secrets | None = None) -> str:
    """Return a test's node id from the project's root. An id that holds a whole prompt is shortened."""
    name = valid_text(secrets.mask(test.name) if secrets else test.name).replace("\0", "")
    if len(name) > _LONGEST_ID:
        name = f"{name[:_LONGEST_ID]}… #{digest(name)[:8]}"
    return f"{valid_text(os.path.relpath(_real(test.file), root))}::{name}"


def _stored_parameter(root: Path, value: Any) -> Json:
    """Convert a parameter to a case's value. What isn't data is described in a way that is the same in every run."""
    if isinstance(value, Path) and value.is_relative_to(root):
        value = value.relative_to(root)
    try:
        return stored_value(value)
    except Exception:  # Converting may run the object's own code, such as `model_dump`.
        if inspect.isroutine(value) or inspect.isclass(value):
            return valid_text(str(getattr(value, "__qualname__", "a function")))
    try:
        return valid_text(_ADDRESS.sub("", repr(value)))
    except Exception:  # pytest would run the test all the same.
        return type(value).__qualname__
