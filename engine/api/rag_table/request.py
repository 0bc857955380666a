"""The options and the result of `evaltrail rag`."""

from dataclasses import dataclass

from pydantic import Field

from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.export.reports.exporting import Export
from evaltrail.engine.project.specs import Spec
from evaltrail.engine.results.run_view import RunView
from evaltrail.engine.runner.options import RunOptions


class RagOptions(Spec):
    """The judge, the suite name, the report file and the run options with which a RAG table is evaluated."""

    model: str = Field(description="The model that judges.")
    base_url: str | None = Field(
        default=None, description="An OpenAI-compatible endpoint. Default: OpenAI's usual variables."
    )
    api_key_env: str | None = Field(
        default=None, description="The name of the variable that holds the key; never the key."
    )
    name: str | None = Field(default=None, description="The suite's name. Default: the file's.")
    report: str | None = Field(default=None, description="The file to write. Default: NAME-run-NUMBER.xlsx")
    reading: dict[str, str | int] = Field(
        default_factory=dict, description="How to read the file: sheet, rows, header, delimiter or encoding."
    )
    run: RunOptions = Field(default_factory=lambda: RunOptions.parse({}))


@dataclass(frozen=True)
class RagResult:
    """The run of a RAG table and its report. If the report could not be written, `report_error` says why."""

    run: RunView
    report: Export | None
    report_error: str | None = None

    def as_json(self) -> Json:
        return self.run.as_json() | {"report": self.report and self.report.file, "report_error": self.report_error}
