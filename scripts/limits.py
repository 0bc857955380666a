"""The rows of docs/limits.md. Each figure is read from the constant that enforces it."""

from pkgutil import resolve_name
from typing import NamedTuple


class Limit(NamedTuple):
    what: str
    constant: str
    """The constant that enforces the limit, as `module:NAME` within the `evaltrail` package."""
    unit: str
    if_exceeded: str = "rejected"
    per: float = 1
    """The constant is divided by this number to express it in `unit`."""

    def format_value(self) -> str:
        value = resolve_name(f"evaltrail.{self.constant}") / self.per
        return f"{value:{',.0f' if value < 1e15 else 'g'}} {self.unit}".strip()


_FORMATS = "engine.sources.formats"
_GIT = "engine.editing.authorship"
_NOT_RECORDED = "the rest count as missing"
_EXPORT_REFUSED = "the export is refused, and its spans count as missing"
_ERROR = "the trial is an error"
_MB = 10**6

LIMITS = {
    "Suites and values": [
        Limit(
            "The name of a suite, source, connection, target, evaluator or check",
            "domain.commands.validation:MAX_NAME",
            "characters",
        ),
        Limit("The name of a case or column", "domain.commands.validation:MAX_CASE_NAME", "characters"),
        Limit("The checks of one case", "domain.suite.checks:MAX_CHECKS", "checks"),
        Limit("A transform", "domain.scoring.transforms:MAX_STEPS", "steps"),
        Limit("The different names among a run's checks", "domain.scoring.checks:MAX_GROUPS", "names"),
        Limit("Nesting, in a value or a suite file", "domain.text.jsontext:MAX_DEPTH", "levels"),
        Limit("An integer", "domain.values.typed:MAX_DIGITS", "digits"),
        Limit("The file of a `file` value", "engine.project.file_values:MAX_FILE_MB", "MB"),
        Limit(
            "Text repeated by YAML aliases, counting 200 extra characters per item",
            "engine.project.yaml_parsing.yaml_tree:MAX_REPEATED",
            "characters",
        ),
        Limit("A label's reason", "engine.analysis.reviews.labelling:MAX_REASON", "characters"),
        Limit("The criterion of pairwise judging", "engine.analysis.preferences.judgings:MAX_CRITERION", "characters"),
    ],
    "Data files": [
        Limit("A cell, or a line of CSV, TSV or JSON Lines", f"{_FORMATS}.reading:MAX_LINE", "characters"),
        Limit("Distinct fields in a file", "engine.sources.table:MAX_FIELDS", "fields"),
        Limit("A row, including empty cells", f"{_FORMATS}.grid:MAX_CELLS_IN_ROW", "cells"),
        Limit("A JSON document", f"{_FORMATS}.json_rows:MAX_DOCUMENT", "MB", per=_MB),
        Limit("A YAML file of rows", f"{_FORMATS}.yaml_rows:MAX_YAML", "MB", per=_MB),
        Limit("A file that a promptfoo test or configuration names", f"{_FORMATS}.yaml_rows:MAX_YAML", "MB", per=_MB),
        Limit("One of its values, with each `$ref` replaced", "engine.sources.promptfoo.nodes:MAX_ITEMS", "items"),
        Limit("The cases from one promptfoo test", "engine.sources.promptfoo.variables:MAX_COMBINATIONS", "cases"),
        Limit("A workbook once unpacked, without its pictures", f"{_FORMATS}.xlsx_survey:MAX_UNPACKED", "MB", per=_MB),
        Limit("The text of a sheet", f"{_FORMATS}.xlsx_survey:MAX_UNPACKED", "characters"),
        Limit("A sheet, from A1 to its last value", f"{_FORMATS}.xlsx_survey:MAX_CELLS", "cells"),
        Limit("The average row of a Parquet row group", f"{_FORMATS}.reading:MAX_LINE", "MB", per=_MB / 4),
    ],
    "Runs and targets": [
        Limit("`--where`", "engine.results.conditions:MAX_CONDITIONS", "conditions"),
        Limit("`--iterations`", "engine.runner.options:MAX_ITERATIONS", "iterations"),
        Limit("A conversation", "domain.suite.turns:MAX_TURNS", "turns"),
        Limit(
            "The work of a Jinja template: a loop's turn, a call, or about 100 characters make a step",
            "domain.jinja.budget:MAX_STEPS",
            "steps",
            _ERROR,
        ),
        Limit("A text that a Jinja template makes", "domain.jinja.budget:MAX_CHARACTERS", "characters", _ERROR),
        Limit("A `--vary` grid", "engine.runner.launch.variants:MAX_VARIANTS", "variants"),
        Limit("A project that is sent to a cluster", "engine.runner.cluster.packaging:MAX_PROJECT_MB", "MB"),
        Limit(
            "An `http` target's reply, or a command's stdout",
            "engine.calls.workers.runtime.results:MAX_OUTPUT_MB",
            "MB",
            _ERROR,
        ),
        Limit("What a function returns or yields", "engine.calls.workers.runtime.results:MAX_OUTPUT_MB", "MB", _ERROR),
        Limit("A model's reply", "engine.calls.models.sdk:MAX_REPLY_MB", "MB", _ERROR),
        Limit("The files in one request to a model", "engine.calls.models.attachments:MAX_SENT_MB", "MB", _ERROR),
        Limit(
            "Nesting in a function's return value", "engine.calls.workers.runtime.results:MAX_DEPTH", "levels", _ERROR
        ),
        Limit(
            "A function's printed text, error or traceback",
            "engine.calls.workers.runtime.prints:_MAX_TEXT",
            "characters",
            "cut",
        ),
        Limit("A command's stderr, in the trace", "engine.calls.targets.command:_KEPT_IN_TRACE", "characters", "cut"),
        Limit("The spans of a function's call", "engine.calls.workers.runtime.spans:MAX_SPANS", "spans", _NOT_RECORDED),
        Limit("Their size", "engine.calls.workers.runtime.spans:MAX_SPANS_MB", "MB", _NOT_RECORDED),
        Limit(
            "The spans of a service's or command's call", "engine.calls.spans.inbox:MAX_SPANS", "spans", _NOT_RECORDED
        ),
        Limit("Their size", "engine.calls.spans.inbox:MAX_SPANS_MB", "MB", _NOT_RECORDED),
        Limit("One OTLP export, also once unpacked", "engine.calls.spans.exports:MAX_EXPORT_MB", "MB", _EXPORT_REFUSED),
        Limit("Nesting in an exported attribute", "domain.spans.otlp:MAX_NESTING", "levels", _EXPORT_REFUSED),
        Limit(
            "Waiting for a service's spans", "engine.calls.targets.span_recorder:SERVICE_SECONDS", "s", _NOT_RECORDED
        ),
        Limit(
            "Waiting for a function's or command's spans", "domain.spans.model:LATE_SPANS_SECONDS", "s", _NOT_RECORDED
        ),
        Limit("The spans stored for one call", "domain.spans.capping:MAX_SPANS", "spans", "left out, with a note"),
        Limit("A text in a stored span", "domain.spans.capping:MAX_SPAN_TEXT", "characters", "cut, with a note"),
        Limit(
            "The attributes or events of a stored span",
            "domain.spans.capping:MAX_SPAN_ITEMS",
            "",
            "left out, with a note",
        ),
        Limit(
            "The stored spans of one call together",
            "domain.spans.capping:MAX_SPANS_SIZE",
            "characters",
            "prompts are left out, then attributes are cut further, down to 16 of 100 characters",
        ),
        Limit(
            "Waiting for a server that is down, by default",
            "engine.calls.shared_retries:OUTAGE_WAIT_SECONDS",
            "s",
            "errors, or exit code 3",
        ),
        Limit("Waiting for another writer of the log", "eventstore.sqlite_errors:BUSY_SECONDS", "s", "exit code 3"),
    ],
    "Evaluators": [
        Limit(
            "A search by `regex_match`, `extract` or a JSON Schema's `pattern` (not its `patternProperties`)",
            "domain.scoring.evaluators.patterns:SECONDS",
            "s",
            _ERROR,
        ),
        Limit(
            "A pattern, after expanding counted repeats", "domain.scoring.evaluators.patterns:MAX_SIZE", "characters"
        ),
        Limit(
            "The two texts' lengths multiplied, in characters for `levenshtein` and words for `rougeL`",
            "domain.scoring.evaluators.texts:MAX_CHARACTER_PAIRS",
            "",
            _ERROR,
        ),
        Limit("The same for `rougeLsum`, in words", "domain.scoring.evaluators.rouge:MAX_SUMMARY_PAIRS", "", _ERROR),
        Limit(
            "A text for `bleu` or `chrf`", "domain.scoring.evaluators.translation:MAX_CHARACTERS", "characters", _ERROR
        ),
        Limit("A metric's absolute value (exclusive)", "domain.suite.objectives:MAX_METRIC", "", _ERROR),
        Limit("The result of an evaluator's code", "domain.scoring.evaluators.returned:MAX_ENTRIES", "entries", _ERROR),
        Limit(
            "The name of an entry in that result", "domain.scoring.evaluators.returned:MAX_NAME", "characters", _ERROR
        ),
        Limit("A label of a `classification`", "domain.scoring.predictions:MAX_LABEL", "characters", "it is no label"),
        Limit(
            "Its `labels`, or those that cases expect", "domain.scoring.evaluators.classification:MAX_CLASSES", "labels"
        ),
        Limit(
            "Its classes that no case expects",
            "domain.results.confusion:MAX_UNEXPECTED",
            "classes",
            "the rarer ones count as no label",
        ),
        Limit(
            "Broken objects in an output, for `json_schema` with `within`",
            "domain.scoring.evaluators.json_schema:MAX_BROKEN_OBJECTS",
            "objects",
            _ERROR,
        ),
        Limit("A note or an error", "domain.scoring.scorer:MAX_NOTE", "characters", "cut"),
    ],
    "Slices": [
        Limit("The values of a column for `--by`", "engine.results.case_groups:MAX_SLICES", "values"),
        Limit(
            "The values of a column that is sliced without being asked for",
            "domain.suite.case_groups:MAX_FEW_VALUES",
            "values",
            "the column is left out",
        ),
        Limit("One such value", "domain.suite.case_groups:MAX_LABEL_LENGTH", "characters", "the column is left out"),
        Limit(
            "A run whose summary names the slices that are worse than its baseline",
            "engine.analysis.baseline_slices:MAX_TRIALS",
            "trials",
            "only `run compare` names them",
        ),
    ],
    "Exports": [
        Limit(
            "The trials of an HTML page",
            "engine.export.reports.html_trials:MOST_TRIALS",
            "trials",
            "counted, not listed",
        ),
        Limit(
            "The text of those trials",
            "engine.export.reports.html_trials:_MOST_CHARACTERS",
            "characters",
            "counted, not listed",
        ),
        Limit("The failures in Markdown", "engine.export.reports.markdown:_FAILURES", "trials", "counted, not listed"),
        Limit(
            "The matrix of an HTML page", "engine.export.reports.matrix:MOST_HTML_CELLS", "cells", "counted, not listed"
        ),
        Limit(
            "The disagreements in Markdown",
            "engine.export.reports.matrix:MOST_MARKDOWN_CASES",
            "cases",
            "counted, not listed",
        ),
        Limit("A workbook's cell", "engine.export.reports.sheet_cells:MAX_TEXT", "characters", "cut"),
        Limit("A sheet's rows, with the header", "engine.export.reports.sheet_cells:MAX_ROWS", "rows", "another sheet"),
        Limit("A sheet's columns", "engine.export.reports.sheet_cells:MAX_COLUMNS", "columns"),
        Limit("The width of a sheet's column", "engine.export.reports.sheet_cells:MAX_WIDTH", "characters", "wrapped"),
    ],
    "History": [
        Limit(
            "The search back through a file's git history",
            f"{_GIT}.file_history:MAX_COMMITS",
            "commits",
            "not credited",
        ),
        Limit(
            "A file's changed cases, when finding their commits",
            f"{_GIT}.files_read:MAX_CASES",
            "cases",
            "candidates are listed",
        ),
        Limit(
            "The search for conflicts with an undo",
            "engine.history.undo.obstacles:MAX_OBSTACLES",
            "conflicts",
            "not reported",
        ),
    ],
    "Bundles": [
        Limit("A bundle", "eventstore.bundle_file:MAX_EVENTS", "events"),
        Limit("One event's content or trace", "eventstore.bundle_file:MAX_EVENT_BYTES", "MB", per=_MB),
        Limit(
            "Columns, sources, connections, targets and evaluators",
            "engine.export.bundles.checking:MAX_PARTS",
            "in total",
        ),
    ],
}
