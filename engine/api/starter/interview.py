"""Asks what a first suite needs, with a guess for each question, and drafts that suite."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evaltrail.domain.commands.validation import SUITE_FILE_ENDINGS
from evaltrail.domain.errors import Refused, unknown, within
from evaltrail.domain.suite import paths
from evaltrail.domain.suite.templates import Template
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import listed
from evaltrail.engine.api.starter import samples
from evaltrail.engine.api.starter.functions import FoundFunction, functions_in
from evaltrail.engine.api.starter.providers import PROVIDERS
from evaltrail.engine.api.starter.questions import INIT_CHOICES, NONE, Ask, Question
from evaltrail.engine.api.starter.survey import Survey
from evaltrail.engine.api.starter.tables import (
    EXPECTED_NAMES,
    OUTPUT_NAMES,
    FoundTable,
    count_and_key,
    likely_match,
    read_table,
)
from evaltrail.engine.project.file_access import output_path, read_error, read_text

_VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
_JINJA = re.compile(r"\{\{\s*[\w.]+\s*(\||\}\})|\{%")
_LONG_ANSWER = 80


@dataclass
class Draft:
    """A suite that is not written yet. Its paths are relative to the folder."""

    name: str = ""
    file: str = ""
    source: dict[str, Json] = field(default_factory=dict)
    cases: list[Json] = field(default_factory=list)
    case_count: int = 0
    connection: dict[str, Json] = field(default_factory=dict)
    target: dict[str, Json] = field(default_factory=dict)
    evaluator: dict[str, Json] = field(default_factory=dict)
    other_files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the user must know or do before the suite's results mean anything."""


class Interview:
    def __init__(self, folder: Path, survey: Survey, environ: Mapping[str, str], ask: Ask) -> None:
        self._folder, self._survey, self._environ, self._answer_to = folder, survey, environ, ask
        self._draft = Draft()

    def draft(self, taken_names: Collection[str]) -> Draft:
        """Ask the questions. A refusal's `field` is the key of the question whose answer is missing or wrong."""
        steps = {"prompt": self._prompt, "function": self._function, "service": self._service, "answers": self._answers}
        steps[self._ask("testing", self._survey.likely_subject)]()
        self._file_and_name(taken_names)
        return self._draft

    def _ask(self, key: str, default: str | None, suggestions: Sequence[str] = (), *, routine: bool = False) -> str:
        question = Question(key, default, suggestions or list(INIT_CHOICES.get(key, ())), routine)
        if not (answer := (self._answer_to(question) or "").strip() or default):
            raise Refused(f"This needs an answer: {question.text}", field=key)
        if key in INIT_CHOICES and answer not in INIT_CHOICES[key]:
            raise unknown("choice", answer, INIT_CHOICES[key], field=key)
        return answer

    def _function(self) -> None:
        found = self._survey.functions
        # A guess is run by the next command, so a function that may do anything else is only suggested.
        guess = NONE if not found else found[0].name if found[0].takes_question else None
        name = self._ask("function", guess, [*(each.name for each in found), NONE])
        if is_sample := name == NONE:
            function = FoundFunction(f"{samples.FUNCTION_FILE}:answer", {"question": ""}, ["question"])
            self._draft.other_files[samples.FUNCTION_FILE] = samples.FUNCTION_CODE
            self._draft.notes.append(f"{samples.FUNCTION_FILE} is a sample. Point the target at your own function.")
        else:
            with within(field="function"):
                function = self._named_function(name)
        module = Path(function.name.rpartition(":")[0]).stem
        target = {"name": module, "kind": "python", "options": {"function": function.name}}
        if table := self._table(function.inputs):
            columns = self._input_columns(table, function.inputs)
            if renamed := {name: _path(column) for name, column in columns.items() if name != column}:
                target["inputs"] = renamed
            self._score(table, [*columns.values(), *(name for name in function.parameters if name not in columns)])
        else:
            self._sample_cases(function.inputs, function.parameters, quiz=is_sample)
        self._draft.target = target

    def _named_function(self, name: str) -> FoundFunction:
        path, _, attribute = name.rpartition(":")
        if not (path.endswith(".py") and attribute):
            raise Refused(f"{name!r} doesn't name a function.", "Write it like bot.py:answer.")
        code = read_text(self._file(path), path)
        found = {each.name: each for each in functions_in(self._folder / path, path)}
        if name in found:
            return found[name]
        if not re.search(rf"\b{re.escape(attribute.partition('.')[0])}\b", code):
            raise unknown("function", name, found)
        self._draft.notes.append(f"The parameters of {name} can't be seen without running it. `question` is assumed.")
        return FoundFunction(name, {"question": ""}, ["question"])

    def _prompt(self) -> None:
        found = self._survey.prompts
        path = self._ask("prompt", found[0] if found else NONE, [*found, NONE])
        with within(field="prompt"):
            text = "" if path == NONE else read_text(self._file(path), path)
            names = _columns_read(text, is_jinja=(is_jinja := bool(_JINJA.search(text))))
        options = self._model()
        if not (table := self._table(names or ["question"])):
            self._sample_cases(dict.fromkeys(names or ["question"], ""), quiz=path == NONE)
            column = "question"
        elif names:
            if lacking := [name for name in names if name not in table.columns]:
                hint = f"Its columns are {listed(table.columns, 10)}. Rename the placeholder, or choose another file."
                raise Refused(f"{path} has {{{lacking[0]}}}, which {table.path} lacks.", hint, field="data")
            self._score(table, names)
        else:
            [column] = self._input_columns(table, ["question"]).values()
            self._score(table, [column])
        if names:
            options |= {"prompt": {"$file": path}} | ({"syntax": "jinja"} if is_jinja else {})
        elif path == NONE:
            options["prompt"] = samples.PROMPT.format(question=_placeholder(column))
        else:
            options |= {"system": {"$file": path}, "prompt": _placeholder(column)}
        self._draft.target = {"name": "prompt", "kind": "chat", "options": options}

    def _model(self) -> dict[str, Json]:
        """Return a chat target's options for its connection and model."""
        name = self._ask("provider", self._survey.likely_provider)
        if name in PROVIDERS:
            base_url, key, guess = PROVIDERS[name]
        else:
            name, base_url, guess = "endpoint", self._ask_url("base_url"), ""
            key = None if (answer := self._ask("api_key_env", NONE, [NONE])) == NONE else answer
            if key and not _VARIABLE_NAME.fullmatch(key):  # It isn't quoted, since it may be the key itself.
                hint = "Give the variable's name, such as MY_API_KEY, and not the key."
                raise Refused("That is not the name of a variable.", hint, field="api_key_env")
        if key and name not in self._survey.providers and not self._environ.get(key, "").strip():
            self._draft.notes.append(f"Set {key} in the environment or in .env.")
        model = self._ask("model", guess or None)
        if not base_url:
            return {"model": model}
        self._draft.connection = {"name": name, "base_url": base_url} | ({"api_key_env": key} if key else {})
        return {"connection": name, "model": model}

    def _service(self) -> None:
        url, name = self._ask_url("url"), self._ask("field", "question")
        answer = self._ask("answer", NONE, [NONE])
        if table := self._table([name]):
            [column] = self._input_columns(table, [name]).values()
            self._score(table, [column])
        else:
            self._sample_cases({(column := "question"): ""})
        options = {"url": url, "body": {name: _placeholder(column)}}
        self._draft.target = {"name": "service", "kind": "http", "options": options}
        if answer == NONE:
            self._draft.notes.append("The whole reply is scored. If it is JSON, set the target's `answer` to a field.")
        else:
            self._draft.target["answer"] = f"output.{answer.removeprefix('output.')}"

    def _ask_url(self, key: str) -> str:
        if not re.match(r"https?://\S+$|\{env\.\w+\}", url := self._ask(key, None)):
            raise Refused("That is not a URL.", "Start it with http:// or https://.", field=key)
        return url

    def _answers(self) -> None:
        found = [each for each in self._survey.tables if each.has_saved_answers]
        if table := self._ask_table(found[0].path if found else None if self._survey.tables else NONE):
            column = self._ask_column("outputs", table, table.column_among(OUTPUT_NAMES))
            self._score(table, [column])
        else:
            self._sample_cases({"question": "", (column := "answer"): ""})
            self._draft.cases[:0] = samples.quiz(with_answers=True)
            self._draft.case_count = len(self._draft.cases)
        self._draft.target = {"name": "saved", "kind": "recorded", "inputs": {"output": _path(column)}}

    def _table(self, inputs: Collection[str]) -> FoundTable | None:
        """Ask for the file of cases. The guess is the first that has a column for each input."""
        fitting = (each.path for each in self._survey.tables if len(each.likely_inputs(inputs)) == len(inputs))
        return self._ask_table(next(fitting, NONE))

    def _ask_table(self, guess: str | None) -> FoundTable | None:
        if (path := self._ask("data", guess, [*(each.path for each in self._survey.tables), NONE])) == NONE:
            return None
        with within(field="data"):
            self._file(path)
            if not (table := read_table(self._folder, path)).first_rows:
                raise Refused(f"{path} has no rows.")
            self._draft.case_count, key = count_and_key(self._folder, table)
        self._draft.source = {"name": Path(path).stem, "path": path} | ({"key": key} if key else {})
        return table

    def _file(self, path: str) -> Path:
        if not os.path.isfile(file := self._folder / path):
            raise read_error(path, FileNotFoundError())
        return file

    def _input_columns(self, table: FoundTable, inputs: Collection[str]) -> dict[str, str]:
        """Return the column for each input. It is asked for unless each input has a column of its own name."""
        if not inputs:
            return {}
        found, only = table.likely_inputs(inputs), next(iter(inputs)) if len(inputs) == 1 else None
        guess = found.get(only) if only else ", ".join(f"{name}={column}" for name, column in found.items())
        is_plain = all(name in table.columns for name in inputs)
        answer = self._ask(
            "input", guess if len(found) == len(inputs) else None, table.columns if only else (), routine=is_plain
        )
        with within(field="input"):
            if only and (answer in table.columns or "=" not in answer):
                pairs = [(only, answer)]
            else:
                parts = (pair.partition("=") for pair in answer.split(","))
                pairs = [(name.strip(), column.strip()) for name, _, column in parts]
            for name, column in pairs:
                if name not in inputs:
                    raise unknown("input", name, inputs)
                if column not in table.columns:
                    raise unknown("column", column, table.columns)
            found |= dict(pairs)
            if lacking := [name for name in inputs if name not in found]:
                raise Refused(f"No column is given for {listed(lacking)}.", f"Add {lacking[0]}=COLUMN.")
        return found

    def _ask_column(self, key: str, table: FoundTable, guess: str | None, *more: str) -> str:
        if (column := self._ask(key, guess, [*table.columns, *more])) not in (*table.columns, *more):
            raise unknown("column", column, table.columns, field=key)
        return column

    def _score(self, table: FoundTable, given: Collection[str]) -> None:
        """Choose the evaluator. `given` are the columns that the target gets."""
        column = self._ask_column("expected", table, table.column_among(EXPECTED_NAMES, given) or NONE, NONE)
        if column == NONE:
            note = "Nothing scores the outputs yet. `evaltrail evaluator kinds` lists the evaluators that you can add."
            self._draft.notes.append(note)
            return
        if column in given:
            hint = "It would be checked against its own input. Choose another column."
            raise Refused(f"The target gets the column {column!r}.", hint, field="expected")
        values = table.values(column)
        match = self._ask("match", likely_match(values))
        self._draft.evaluator = _evaluator(match, column, of_texts=all(isinstance(each, str) for each in values))
        if match != "number" and any(isinstance(each, str) and len(each) > _LONG_ANSWER for each in values):
            self._draft.notes.append("Long expected answers seldom match word for word. Consider a `judge`.")

    def _sample_cases(self, inputs: Mapping[str, str], parameters: Collection[str] = (), *, quiz: bool = False) -> None:
        expected = "expected_words" if "expected" in (*inputs, *parameters) else "expected"
        self._draft.cases = [*(samples.quiz() if quiz else ()), samples.unwritten_case(inputs, expected)]
        self._draft.case_count = len(self._draft.cases)
        self._draft.evaluator = _evaluator("contains", expected, of_texts=True)
        self._draft.notes.append("The case your-first-case fails until you fill it in. Then add more like it.")

    def _file_and_name(self, taken: Collection[str]) -> None:
        file = self._ask("output", "suite.yaml", routine=not os.path.lexists(self._folder / "suite.yaml"))
        with within(field="output"):
            if not file.endswith(SUITE_FILE_ENDINGS[:2]):
                raise Refused(f"{file} is not the name of a YAML file.", "End it with .yaml.")
            if os.path.lexists(output_path(self._folder, file)):
                raise Refused(f"{file} exists, and is left as it is.", "Name another file.")
        # Two files that name one suite would each replace the other's targets.
        title = self._folder.name if Path(file).stem == "suite" else Path(file).stem
        guess = re.sub(r"[^\w-]+", "-", title).strip("-")[:60] or "suite"
        if (name := self._ask("name", guess, routine=guess not in taken)) in taken:
            raise Refused(f"There is already a suite named {name!r}.", "Choose another name.", field="name")
        self._draft.name, self._draft.file = name, file


def _columns_read(prompt: str, *, is_jinja: bool) -> list[str]:
    if is_jinja:
        from evaltrail.domain.jinja.templates import parse_jinja  # jinja2 is slow to import.

        return [name for name in parse_jinja(prompt, frozenset(), has_env=False).names if name != "case"]
    steps = (paths.split(name) for _, name, _ in Template(prompt).pieces if name)
    return list(dict.fromkeys(each[1] if each[0] == "case" and each[1:] else each[0] for each in steps))


def _path(column: str) -> str:
    return str(paths.Path("case", None, (column,)))


def _placeholder(column: str) -> str:
    is_bare = column.isidentifier() and column not in (*paths.ROOTS, paths.TURN, "env", "data")
    return f"{{{column if is_bare else _path(column)}}}"


def _evaluator(match: str, column: str, *, of_texts: bool) -> dict[str, Json]:
    expected = {"inputs": {"expected": _path(column)}}
    if match == "contains":
        options = {"case_sensitive": False}
        return {"name": match, "kind": "keywords", "inputs": {"keywords": _path(column)}, "options": options}
    if match == "number":
        return {"name": match, "kind": "last_number"} | expected
    if of_texts:
        return {"name": match, "kind": "string_match"} | expected | {"options": {"case_sensitive": False, "trim": True}}
    return {"name": match, "kind": "exact_match"} | expected
