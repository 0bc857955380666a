"""Pydantic models of a suite's columns, targets and so on as users write them. They are the suite file's schema too."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evaltrail.domain.errors import Refused, unknown
from evaltrail.domain.scoring.kinds import validation_message
from evaltrail.domain.stats.sampling import SEEDS
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import encode

LOCATION_SETTINGS = ("path", "database", "database_env")
"""The settings that name the file or database of a source, or of a suite's output."""
FILE_SETTINGS = ("rows", "sheet", "header", "delimiter", "encoding")
ASSERTIONS_FIELD = "__checks"
"""The field in which the reader of promptfoo's tests gives each row its checks."""
# Evaluators and checks share these settings.
_WHEN = "A path. The evaluator is skipped where it is null, empty or false."
_OPTIONS = "Parameters with a fixed value."
_INPUTS = "Parameters read from a path."
_TRANSFORM = "A step, or a list of steps, that changes `actual` before it is scored."
_EXTRACT = "By input: a pattern whose group narrows it."
_OBJECTIVES = "By metric: true, false, maximize, minimize, {at_least: x} or {at_most: x}."


def is_variable_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w{0,63}", text, re.ASCII))


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, data: Json) -> Self:
        """Build a spec from a dict. Invalid data raises Refused, whose `field` names the bad setting."""
        if not isinstance(data, Mapping):
            raise Refused("Expected a map of settings here.", f"Its keys are: {', '.join(cls.model_fields)}.")
        for key in data:
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields, field=str(key))
        try:
            return cls.model_validate(encode(dict(data)))
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            if first["type"] == "missing":
                raise Refused(f"{field!r} is missing.", field=field) from None
            problem = "it is not a known key" if first["type"] == "extra_forbidden" else validation_message(error)
            raise Refused(f"{field!r}: {problem}.", field=field) from None

    def changed(self, **changes: Json) -> Self:
        return self.parse(self.model_dump() | changes)

    def written(self) -> dict[str, Json]:
        """Return the settings as a dict, omitting those that have their default value."""
        return self.model_dump(exclude_defaults=True)


class NamedSpec(Spec):
    name: str = Field(description="A name that is unique among its sort in the suite.")


class ColumnSpec(NamedSpec):
    type: str = Field(default="string", description="The type of its values.")
    format: str | None = Field(
        default=None, description="day-first, month-first, a pattern such as %d/%m/%y, decimal-point or decimal-comma."
    )
    field: str | None = Field(default=None, description="The field or path in files, where that isn't its name.")


class CheckSpec(Spec):
    """An evaluator that belongs to one case."""

    name: str | None = Field(default=None, description="Summaries group checks by it. Default: the kind.")
    kind: str = Field(description="How it scores.")
    when: str | None = Field(default=None, description=_WHEN)
    options: dict[str, Any] = Field(default_factory=dict, description=_OPTIONS)
    inputs: dict[str, str] = Field(default_factory=dict, description=_INPUTS)
    transform: Any = Field(default=None, description=_TRANSFORM)
    extract: dict[str, str] = Field(default_factory=dict, description=_EXTRACT)
    objectives: dict[str, Any] = Field(default_factory=dict, description=_OBJECTIVES)


class CaseSpec(Spec):
    name: str | None = Field(default=None, description="Default: made up from the values.")
    values: dict[str, Any] = Field(default_factory=dict, description="By column.")
    must_pass: bool = Field(default=False, description="The gate fails unless this case passes.")
    checks: list[Any] = Field(default_factory=list, description="Evaluators for this case alone: `keywords: [yes]`")


class TableSpec(Spec):
    """A table to read rows from: a file, or a query on a database."""

    path: str | None = Field(default=None, description="A file, or its URL in object storage: s3://bucket/cases.csv")
    database: str | None = Field(default=None, description="A SQLite file.")
    database_env: str | None = Field(default=None, description="The name of the variable that holds a SQLAlchemy URL.")
    query: str | None = Field(default=None, description="The SQL that selects the rows from the database.")
    key: str | None = Field(default=None, description="The field that identifies a row, and names its case.")
    rows: str | None = Field(default=None, description="Where the rows are in JSON or YAML: data.queries")
    sheet: str | None = Field(default=None, description="A workbook's sheet, by name or number.")
    header: Annotated[int, Field(gt=0)] | None = Field(default=None, description="The line that names the columns.")
    delimiter: str | None = Field(
        default=None, description="What separates cells, such as ; or tab. Default: detected."
    )
    encoding: str | None = Field(default=None, description="Such as utf-8 or cp1252. Default: detected.")


class LinkSpec(TableSpec):
    on: dict[str, str] = Field(description="The source's field, then the linked rows' field that equals it.")
    many: bool = Field(default=False, description="A row links to a set of objects, not to one.")


class FeedSpec(Spec):
    """Where a source gets one column's value: a field of the row, the whole row, a linked row or a constant."""

    object: bool = Field(default=False, description="The row's object itself.")
    link: str | None = Field(default=None, description="The linked object or set; with `field`, a property of those.")
    field: str | None = Field(default=None, description="A field, or a path such as inputs.messages.0.content.")
    value: Any = Field(default=None, description="The same for every row.")


def _conditions(given: Json) -> Json:
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str) for item in items):
        raise ValueError("each condition should be a text, such as status=ok")
    return list(items)


class PromptfooSpec(Spec):
    """How a source reads a file of promptfoo's tests."""

    folder: str = Field(default=".", description="Where file:// paths start, from the folder of the tests' file.")
    defaults: dict[str, Any] = Field(default_factory=dict, description="What each test starts from, as in defaultTest.")


class SourceSpec(TableSpec, NamedSpec):
    links: dict[str, LinkSpec] = Field(default_factory=dict, description="Other rows that each row refers to, by name.")
    columns: dict[str, FeedSpec] | None = Field(
        default=None, description="Default: each field feeds the column of its name."
    )
    checks: str | None = Field(default=None, description="The field that holds each row's checks, as a list.")
    promptfoo: PromptfooSpec | None = Field(
        default=None, description="Read the rows as promptfoo's tests, and their assertions as checks. Write {}."
    )
    run_code: bool = Field(default=False, description="Let the rows' checks run Python or JavaScript that they give.")
    where: Annotated[list[str], BeforeValidator(_conditions, json_schema_input_type=list[str] | str)] = Field(
        default_factory=list, description="Conditions that a row must all meet, such as status=ok or usage.tokens>500."
    )
    sample: Annotated[int, Field(gt=0)] | None = Field(
        default=None, description="Take only this many of the matching rows, the same ones at every sync."
    )
    seed: Annotated[int, Field(ge=0, lt=SEEDS)] = Field(default=0, description="Another seed draws another sample.")

    @property
    def checks_field(self) -> str | None:
        """The field of each row that holds its checks."""
        return ASSERTIONS_FIELD if self.promptfoo else self.checks or None


class OutputSpec(Spec):
    """The file or database table that each run's trials are appended to."""

    path: str | None = Field(default=None, description="A file: .csv, .tsv, .jsonl or .xlsx.")
    database: str | None = Field(default=None, description="A SQLite file.")
    database_env: str | None = Field(default=None, description="The name of the variable that holds a SQLAlchemy URL.")
    table: str | None = Field(default=None, description="The table in that database, or the workbook's sheet.")


class Price(Spec):
    input: Annotated[float, Field(ge=0)] = Field(description="USD a million input tokens.")
    output: Annotated[float, Field(ge=0)] = Field(default=0.0, description="USD a million output tokens.")
    cached_input: Annotated[float, Field(ge=0)] | None = Field(
        default=None, description="USD a million input tokens that the provider had cached. Default: as `input`."
    )


class ConnectionSpec(NamedSpec):
    base_url: str | None = Field(
        default=None, description="An OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1."
    )
    api_key_env: str | None = Field(
        default=None, description="The name of the variable that holds the key; never the key."
    )
    api: Literal["chat", "responses"] | None = Field(
        default=None, description="Whether models are called at /chat/completions or /responses. Default: chat."
    )
    headers: dict[str, str] = Field(default_factory=dict, description="More HTTP headers. {env.NAME} reads a variable.")
    params: dict[str, Any] = Field(
        default_factory=dict, description="Default fields of each request, which a target's or judge's own override."
    )
    prices: dict[str, Price] = Field(default_factory=dict, description="By model.")
    requests_per_minute: Annotated[int, Field(gt=0)] | None = Field(default=None, description="The endpoint's limit.")
    tokens_per_minute: Annotated[int, Field(gt=0)] | None = Field(default=None, description="The endpoint's limit.")


class UserSpec(Spec):
    """A simulated user: a model that pursues a goal, or a Python function."""

    connection: str | None = Field(default=None, description="The connection of the model. Default: OpenAI.")
    model: str | None = Field(default=None, description="The model that plays the user.")
    params: dict[str, Any] = Field(default_factory=dict, description="More fields of each request: {temperature: 0}")
    goal: str | None = Field(default=None, description="What the user wants: a path such as case.goal, or a template.")
    function: str | None = Field(default=None, description="A user written in Python, as file.py:name or module:name.")
    python: str | None = Field(default=None, description="The function's interpreter.")


class ConversationSpec(Spec):
    turns: str | None = Field(default=None, description="Where a case lists what the user says: case.turns")
    user: UserSpec | None = Field(default=None, description="A simulated user, who goes on after any `turns`.")
    max_turns: Annotated[int, Field(gt=0)] | None = Field(
        default=None, description="The most turns of a conversation with a simulated user. Default: 10."
    )


class TargetSpec(NamedSpec):
    kind: str = Field(description="What sort of thing is under test.")
    options: dict[str, Any] = Field(default_factory=dict, description="The kind's settings.")
    inputs: dict[str, str] = Field(default_factory=dict, description="A path for each parameter: case.question")
    messages: str | None = Field(default=None, description="Where the output holds an agent's messages: output.steps")
    answer: str | None = Field(default=None, description="What evaluators read as `actual` by default: output.answer")
    transform: Any = Field(default=None, description="A step, or a list of steps, that changes each output.")
    conversation: ConversationSpec | None = Field(default=None, description="Call it once for each turn.")


class Overlay(Spec):
    inputs: dict[str, str] = Field(default_factory=dict)
    options: dict[str, Any] = Field(default_factory=dict)


class EvaluatorSpec(NamedSpec):
    kind: str = Field(description="How it scores.")
    targets: list[str] | None = Field(default=None, description="The targets that it scores. Default: all.")
    when: str | None = Field(default=None, description=_WHEN)
    options: dict[str, Any] = Field(default_factory=dict, description=_OPTIONS)
    inputs: dict[str, str] = Field(default_factory=dict, description=_INPUTS)
    per_target: dict[str, Overlay] = Field(default_factory=dict, description="Other inputs or options, by target.")
    transform: Any = Field(default=None, description=_TRANSFORM)
    extract: dict[str, str] = Field(default_factory=dict, description=_EXTRACT)
    objectives: dict[str, Any] = Field(default_factory=dict, description=_OBJECTIVES)


class GateSpec(Spec):
    min_pass_rate: float | None = Field(default=None, description="From 0 to 1. Default: no case fails or errs.")
    metrics: dict[str, Any] = Field(default_factory=dict, description="Thresholds for means, by evaluator.metric.")


class JudgeSpec(Spec):
    """The defaults of the evaluators and checks that ask a chat model."""

    connection: str | None = Field(default=None, description="The connection to ask. Default: OpenAI.")
    model: str | None = Field(default=None, description="The model to ask.")
    params: dict[str, Any] = Field(default_factory=dict, description="More fields of each request: {temperature: 0}")


class SuiteSpec(Spec):
    """A whole suite file."""

    version: Literal[1] = 1
    name: str
    columns: list[ColumnSpec] = Field(default_factory=list)
    cases: list[CaseSpec] = Field(default_factory=list)
    sources: list[SourceSpec] = Field(default_factory=list)
    connections: list[ConnectionSpec] = Field(default_factory=list)
    judge: JudgeSpec = Field(default_factory=lambda: JudgeSpec.parse({}))
    targets: list[TargetSpec] = Field(default_factory=list)
    evaluators: list[EvaluatorSpec] = Field(default_factory=list)
    gate: GateSpec = Field(default_factory=lambda: GateSpec.parse({}))
    output: OutputSpec = Field(default_factory=lambda: OutputSpec.parse({}))
