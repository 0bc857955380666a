"""The dialog that tests a connection, whether saved or still a draft."""

from collections.abc import Iterator
from functools import partial

from evaltrail.engine import ConnectionReport, ConnectionSpec
from evaltrail.tui.widgets.background import run_in_background
from evaltrail.tui.widgets.fields import ChoiceField, Field, TextField
from evaltrail.tui.widgets.form import Form

_EMBEDDING = {"what the suite or its name implies": None, "chat": False, "embeddings": True}


class ConnectionTestForm(Form[None]):
    """Tests `draft`, and stays open so that another model can be tried. `saved` is the connection's saved name."""

    def __init__(self, suite: str, saved: str | None, draft: ConnectionSpec) -> None:
        super().__init__(f"Test connection {draft.name}", "Test")
        self._suite, self._saved_as, self._draft = suite, saved, draft
        self._testing = False

    def fields(self) -> Iterator[Field]:
        models = self.workspace.connections.models(self._suite, self._saved_as) if self._saved_as else []
        hint = f"The suite also uses {', '.join(models[1:])}." if len(models) > 1 else ""
        yield TextField("model", "Model", models[0] if models else "", hint=hint, placeholder="as the service names it")
        yield ChoiceField("use", "Test it for", list(_EMBEDDING))

    def on_mount(self) -> None:
        if self.field_values()["model"]:
            self.action_submit()

    def action_submit(self) -> None:
        if self._testing:
            return
        values = self.collect_values()
        if not values["model"].strip():
            self.query_one(TextField).set_error("Name the model to test.")
            return
        self._testing = True
        self.show_status("… testing")
        settings = {"model": values["model"], "embedding": _EMBEDDING[values["use"]], "draft": self._draft}
        test = partial(self.workspace.connections.test, self._suite, self._saved_as, **settings)
        run_in_background(self, test, self._show)

    def _show(self, result: ConnectionReport | Exception) -> None:
        self._testing = False
        if isinstance(result, Exception):
            self.show_error(result)
        else:
            self.show_status(f"{'✓' if result.works else '✗'} {result}", error=not result.works)
