"""Makes suites and cases of the marked tests that pytest has collected."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.results.fingerprints import callable_fingerprint
from evaltrail.domain.text.jsontext import Json, digest, same, valid_text
from evaltrail.domain.text.secrets import Secrets
from evaltrail.domain.values.typed import encode, quoted
from evaltrail.engine.api.pytest_runs.code import CodeHasher, Function
from evaltrail.engine.api.pytest_runs.model import CollectedCase, CollectedSuite
from evaltrail.engine.api.pytest_runs.parameters import StoredParameter, stored_parameter
from evaltrail.engine.calls.targets.pytest_tests import Pytest
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.variables import secret_values
from evaltrail.eventstore.queries import cases, suites

SUITE_SETTINGS = ("min_pass_rate", "judge", "connections", "answer", "messages", "spans")
_EXAMPLE = '@pytest.mark.evaltrail("support")'
_LONGEST_ID = 200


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


_Parameters = Mapping[MarkedTest, Mapping[str, StoredParameter]]


class Placement(NamedTuple):
    suite: CollectedSuite
    case: CollectedCase


def collect_suites(
    project: Project,
    rootdir: Path,
    tests: Sequence[MarkedTest],
    whole_files: Collection[Path] | None,
    skipped: Collection[Path],
) -> dict[MarkedTest, Placement]:
    """Give each test its suite and case, unless none of the suite's tests is selected.

    `whole_files` are the files of which pytest collected every test, or None if it was told to look only for some.
    `skipped` are the files and folders that it skipped while collecting, as with `pytest.importorskip`.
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
        stored = _files_of_stored_tests(project, name)
        real, earlier = set(map(_real, files)), set(stored.values())
        passed_over = _among(earlier, skipped)
        fixtures = {id(fixture): fixture for test in own for fixture in test.fixtures}
        code = CodeHasher(top, [test.function for test in own], fixtures.values(), files | (earlier - real))
        parameters = {
            test: {key: stored_parameter(value, project.root, secrets) for key, value in test.parameters.items()}
            for test in own
        }
        found = _cases(project.root, name, parameters, code, secrets)
        names = {case.name for case in found}
        suite = CollectedSuite(
            name=name,
            settings=_settings(project.root, name, own),
            cases=found,
            partial=whole is None
            or not real | earlier <= whole | passed_over
            or not all(test.selected for test in own),
            skipped=[case for case, file in stored.items() if file in passed_over and case not in names],
            warnings=list(dict.fromkeys(_unseen_edits(parameters))),
            # Tests can call anything, so no two runs may ever be taken to have tested the same thing.
            fingerprint=callable_fingerprint(code.of_application(), digest(None), new_id()),
        )
        placed |= {test: Placement(suite, case) for test, case in zip(own, suite.cases, strict=True)}
    return placed


def skipped_suites(project: Project, skipped: Collection[Path]) -> list[str]:
    """Return the names of the stored suites that have tests in these files or folders."""
    stored = suites.every(project.log) if skipped else []
    names = (
        suite.name for suite in stored if not suite.archived and any(each.kind == Pytest.kind for each in suite.targets)
    )
    return [name for name in names if _among(set(_files_of_stored_tests(project, name).values()), skipped)]


def _among(files: set[Path], places: Collection[Path]) -> set[Path]:
    """Return the files that are one of the places, or are in one."""
    real = {place.resolve() if place.is_dir() else _real(place) for place in places}
    return {file for file in files if not real.isdisjoint([file, *file.parents])}


@lru_cache(maxsize=64)
def _real(file: Path) -> Path:
    return file.parent.resolve() / file.name


def _files_of_stored_tests(project: Project, name: str) -> dict[str, Path]:
    """Return the file that each of the suite's stored cases came from, by the case's name, if it still exists."""
    stored = suites.by_name(project.log, name)
    names = [base["name"] for base in cases.bases(project.log, stored.id).values()] if stored else []
    files = {each: Path(os.path.normpath(project.root / each)) for each in {name.partition("::")[0] for name in names}}
    files = {each: file for each, file in files.items() if os.path.isfile(file)}
    return {name: file for name in names if (file := files.get(name.partition("::")[0]))}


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
                if name in ("must_pass", "spans") and not isinstance(value, bool):
                    raise Refused(f"`{name}` should be True or False.")
                if name == "must_pass" or value is None:
                    continue
                first, other = found.setdefault(name, (stored := encode(value), test))
                if not same(first, stored):
                    raise Refused(
                        f"Its marker gives {suite!r} another `{name}` than that of {_full_name(root, other)}.",
                        "A suite has one, so give it on one marker, or the same on all.",
                    )
    return {name: value for name, (value, _) in found.items()}


def _cases(root: Path, suite: str, tests: _Parameters, code: CodeHasher, secrets: Secrets) -> list[CollectedCase]:
    found, seen = [], Counter[str]()
    for test, parameters in tests.items():
        seen[name := _full_name(root, test, secrets)] += 1
        must_pass = (value for key, value in _arguments(suite, test) if key == "must_pass")
        case = CollectedCase(
            name=name if seen[name] == 1 else f"{name} ({seen[name]})",
            values={key: parameter.value for key, parameter in parameters.items()},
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


def _unseen_edits(tests: _Parameters) -> Iterator[str]:
    """Warn of each parameter that holds different objects in a test's rows, but is stored without the difference."""
    first: dict[tuple[Path, str, str, str], set[int]] = {}
    advice = "so a baseline can't see that a row was edited or moved. Pass data, such as text or a dataclass."
    for test, parameters in tests.items():
        function = test.name.partition("[")[0]
        for key, parameter in parameters.items():
            subject = f"The parameter {key!r} of {function}"
            if parameter.truncated:
                yield f"{subject} has too many parts to be stored whole, {advice}"
            for text in sorted(set(parameter.opaque.values())):
                ids = {id for id, each in parameter.opaque.items() if each == text}
                if first.setdefault((test.file, function, key, text), ids) != ids:
                    yield f"{subject} has different objects that are all stored as {quoted(text)}, {advice}"
