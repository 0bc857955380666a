"""Finds the git commits that changed the settings and cases in a suite file.

Commits are looked up by a path such as `("evaluators", "close", "objectives")` or `("cases", "refund", "values",
"question")`. A path that ends in `name` also stands for that evaluator, case, etc. being added or removed.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from evaltrail.domain.history.commits import Credit
from evaltrail.domain.suite.checks import check_name, with_ids
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import decode, plain
from evaltrail.engine.editing.authorship.file_blame import Blamer, Lookup
from evaltrail.engine.editing.checks import parse_check
from evaltrail.engine.project.yaml_parsing.yaml_nodes import as_written
from evaltrail.engine.suitefile.document import Document
from evaltrail.engine.suitefile.inline_cases import case_names, undeclared_types


@dataclass(frozen=True)
class ReadSuiteFile:
    """A parsed suite file that can find the git commits that changed it. It implements `SuiteFileRead`."""

    document: Document

    @property
    def path(self) -> str:
        return self.document.path

    def lookup(self) -> Lookup:
        return lookup_in(self.document)

    def credits(
        self, blamer: Blamer, keys: Collection[Place], since: str | None, current: Lookup
    ) -> dict[Place, Credit]:
        return suite_file_credits(blamer, self.path, keys, since, current)


def suite_file_credits(
    blamer: Blamer, file: str, keys: Collection[Place], since: str | None, current: Lookup | None = None
) -> dict[Place, Credit]:
    def parse(content: bytes, path: str) -> Lookup:
        repository = blamer.repository
        return lookup_in(Document(repository.top / path, path, repository.root, content.decode("utf-8-sig")))

    return blamer.blame(file, keys, since, parse, current)


def lookup_in(document: Document) -> Lookup:
    """Return a function from a setting's path to its value in the suite file.

    The path `("order", SECTION, *NAMES)` gives NAMES in the file's order.
    """
    tree: dict[str, Json] = {
        section: {spec.name: plain(decode(spec.written())) for spec in specs}
        for section, specs in document.parts.items()
    }
    tree["columns"] |= {name: {"name": name, "type": type} for name, type in undeclared_types(document).items()}
    own = {"suite": {"name": document.head.name}, "gate": document.head.gate.written()}
    own["judge"] = document.head.judge.written()
    tree |= {owner: {"": settings} for owner, settings in (own | {"output": document.output.written()}).items()}
    columns = {spec.field: spec.name for spec in document.parts["columns"] if spec.field}
    tree["cases"] = {
        name: {
            "name": name,
            # Keep the text as written, since 1.50 and 1.5 differ in a column of text.
            "values": {columns.get(field, field): as_written(case.written, field) for field in case.values},
            "must_pass": case.must_pass or None,
            "checks": _checks_by_name(case.checks),
        }
        for name, case in zip(case_names(document), document.cases, strict=True)
    }

    def lookup(key: Place) -> Json:
        if key[0] == "order":
            return [name for name in tree[key[1]] if name in key[2:]]
        value: Json = tree
        for step in key:
            value = value.get(step) if isinstance(value, dict) else None
        return value

    return lookup


def _checks_by_name(written: Sequence[Json]) -> dict[str, Json]:
    checks = with_ids(plain(decode(parse_check(each).written())) for each in written)
    return {check_name(check): check for check in checks}
