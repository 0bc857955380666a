"""Looks at a folder and the environment for what a first suite could use. It runs none of the folder's code."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath

from evaltrail.domain.errors import EvaltrailError
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.api.starter.functions import QUESTION_NAMES, FoundFunction, functions_in
from evaltrail.engine.api.starter.providers import configured_providers
from evaltrail.engine.api.starter.tables import EXPECTED_NAMES, OUTPUT_NAMES, FoundTable, read_table
from evaltrail.engine.sources.formats.registry import TABLE_FORMATS

# These keep the look quick in a large repository. A file that is passed over can still be named.
_DEPTH, _FOLDERS, _FILES_OF_A_KIND = 3, 300, 100
_LARGEST = {".py": 500_000, ".json": 5_000_000, ".xlsx": 5_000_000, ".yaml": 100_000, ".yml": 100_000}
_SKIPPED_FOLDERS = {"node_modules", "site-packages", "__pycache__", "build", "dist", "evaltrail-demo"}
_NOT_AN_APPLICATION = re.compile(r"(^|/)(tests?/|test_|conftest\.py|setup\.py)|_test\.py$")
_PROMPT_ENDINGS = (".txt", ".md", ".prompt")


@dataclass(frozen=True)
class Survey:
    """What was found. Each list has the most likely item first, and paths are relative to the folder."""

    functions: list[FoundFunction]
    tables: list[FoundTable]
    prompts: list[str]
    providers: dict[str, str]
    """The providers that are set up, each with the name of its variable. The values are never kept."""
    promptfoo: str | None

    @property
    def likely_subject(self) -> str:
        """A guess at what the user is testing. With nothing to go on, it is the sample function, which needs no key."""
        if any(each.takes_question for each in self.functions):
            return "function"
        if self.prompts:
            return "prompt"
        if any(each.has_saved_answers for each in self.tables):
            return "answers"
        return "prompt" if self.providers else "function"

    @property
    def likely_provider(self) -> str:
        return next(iter(self.providers), "openai")

    def as_json(self) -> Json:
        return {
            "functions": [each.name for each in self.functions],
            "data": [{"path": each.path, "columns": each.columns} for each in self.tables],
            "prompts": self.prompts,
            "variables": list(self.providers.values()),
            "promptfoo": self.promptfoo,
        }


def survey_folder(folder: Path, environ: Mapping[str, str]) -> Survey:
    paths = list(_files(folder))

    def small(chosen: Iterator[str]) -> Iterator[str]:
        return islice((path for path in chosen if _is_small_file(folder / path)), _FILES_OF_A_KIND)

    code = small(path for path in paths if path.endswith(".py") and not _NOT_AN_APPLICATION.search(path))
    functions = [each for path in code for each in functions_in(folder / path, path)]
    functions = [each for each in functions if each.inputs and ":_" not in each.name]
    promptfoo = [path for path in paths if PurePath(path).name.startswith("promptfooconfig.")]
    tables = []
    for path in small(path for path in paths if PurePath(path).suffix.lower() in TABLE_FORMATS):
        with suppress(EvaltrailError):  # Most JSON and YAML files are no tables.
            if path not in promptfoo and _holds_cases(table := read_table(folder, path)):
                tables.append(table)
    prompts = small(path for path in paths if path.endswith(_PROMPT_ENDINGS) and re.search("(?i)prompt|system", path))
    return Survey(
        functions=sorted(functions, key=lambda each: not each.takes_question),
        tables=sorted(tables, key=lambda each: not each.column_among(EXPECTED_NAMES)),
        prompts=list(prompts),
        providers=configured_providers(environ),
        promptfoo=next(iter(promptfoo), None),
    )


def _files(folder: Path) -> Iterator[str]:
    """Yield the paths of the files in a folder and a few levels below it, the nearest first."""
    queue = [PurePath()]
    for inner in islice(queue, _FOLDERS):
        try:
            with os.scandir(folder / inner) as found:
                entries = sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in found)
        except OSError:
            continue
        if inner.parts and ("pyvenv.cfg", False) in entries:
            continue
        for name, is_folder in entries:
            if name.startswith(".") or not name.isprintable():
                continue
            if not is_folder:
                yield str(inner / name)
            elif name not in _SKIPPED_FOLDERS and len(inner.parts) < _DEPTH:
                queue.append(inner / name)


def _is_small_file(file: Path) -> bool:
    return os.path.isfile(file) and os.path.getsize(file) <= _LARGEST.get(file.suffix.lower(), float("inf"))


def _holds_cases(table: FoundTable) -> bool:
    """JSON and YAML also hold settings, so such a file counts only if it has a column with a usual name."""
    is_document = table.path.lower().endswith((".json", ".yaml", ".yml"))
    usual = table.column_among([*QUESTION_NAMES, *EXPECTED_NAMES, *OUTPUT_NAMES])
    return bool(table.first_rows and (usual or not is_document))
