"""The form that judges a table of RAG answers, as `evaltrail rag` does."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Button

from evaltrail.domain.errors import within
from evaltrail.engine import RagOptions, Refused, RunOptions
from evaltrail.presentation.parse_input import parse_integer
from evaltrail.tui.widgets.fields import TextField
from evaltrail.tui.widgets.file_fields import FileFields, file_settings
from evaltrail.tui.widgets.form import Form
from evaltrail.tui.widgets.path_field import PathField

_COLUMNS = "question, standard_answer (optional), recall_docs, model_answer"
_OPTIONAL = ("base_url", "api_key_env", "name", "report")
_TEMPLATE = "rag-template.xlsx"
_ERROR_TOAST_SECONDS = 60.0


class RagForm(Form[int]):
    """Starts a run that judges RAG answers. The run's own process writes the report, so the user can safely quit."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+b", "template", "blank table", priority=True, tooltip="Write a blank table to fill in")
    ]

    def __init__(self) -> None:
        super().__init__("Judge a table of RAG answers", "Start")

    def fields(self) -> Iterable[Widget]:
        folder = self.workspace.folder
        yield FileFields(
            folder,
            {},
            TextField("model", "Model", placeholder="the judge, such as gpt-4o-mini"),
            TextField("base_url", "Base URL", placeholder="optional; default: OpenAI's variables"),
            TextField("api_key_env", "Key variable", placeholder="optional: its name, never the key"),
            TextField("name", "Suite", placeholder="optional; default: the file's name"),
            PathField("report", "Report", folder, endings=(".xlsx",), placeholder="default: SUITE-run-NUMBER.xlsx"),
            TextField("concurrency", "Concurrency", str(RunOptions.parse({}).concurrency)),
        )

    def on_mount(self) -> None:
        self.query_one(PathField).set_hint(_COLUMNS)

    def more_buttons(self) -> Iterable[Button]:
        yield Button("Blank table ^b", compact=True, action="screen.template")

    def action_template(self) -> None:
        """Write a blank table for RAG answers to the file that the form names, or else to a default file."""
        file = self.collect_values()["path"] or _TEMPLATE

        def write() -> str:
            with within(field="path"):
                return self.workspace.rag.template(file)

        done = f"Wrote {file}. Fill it in, save it, and start."
        self.app.write(write, lambda _: self.show_status(done), self.show_error)

    def save(self, values: dict[str, Any]) -> int:
        if not values["path"]:
            raise Refused("Name the table.", field="path")
        run = RunOptions.parse({"concurrency": parse_integer(values["concurrency"], field="concurrency")})
        given = {key: values[key].strip() or None for key in _OPTIONAL}
        options = given | {"model": values["model"], "reading": file_settings(values), "run": run.model_dump()}
        on_report = partial(_announce_report, self.app)
        return self.workspace.rag.spawn(values["path"], RagOptions.parse(options), on_report=on_report)


def _announce_report(app: App[None], file: str | None, error: str | None) -> None:
    """Show a toast that says whether a RAG run's report was written. This is called off the UI thread."""
    if not app.is_running:
        return
    if file:
        app.notify(f"Wrote the report, {Path(file).name}.")
    else:
        message = f"No report was written. {error} The run is kept: x on its page exports it."
        app.notify(message, severity="error", timeout=_ERROR_TOAST_SECONDS)
