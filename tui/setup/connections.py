"""The form that adds or edits a connection to a model endpoint, and the dialog that tests one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.widgets import Button

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import ConnectionReport, ConnectionSpec, Edit, Refused
from evaltrail.engine.frontend import Spec
from evaltrail.presentation.parse_input import parse_headers, parse_integer, parse_param, parse_price
from evaltrail.tui.setup.part_form import FormContext, PartForm, SpecForm
from evaltrail.tui.setup.setting import NEW_CONNECTION, Pick, Setting, SettingValue
from evaltrail.tui.widgets.background import run_in_background
from evaltrail.tui.widgets.fields import ChoiceField, Field, TextField
from evaltrail.tui.widgets.form import Form

S = TypeVar("S", bound=Spec)

NEW_CONNECTION_KEY = Binding("ctrl+n", "new_connection", "new connection", priority=True)
_EMBEDDING = {"what the suite or its name implies": None, "chat": False, "embeddings": True}


class ConnectionForm(PartForm[ConnectionSpec]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+t", "test", "test", priority=True, tooltip="Test whether the endpoint, key and model work")
    ]
    section = "connections"

    def fields(self) -> Iterator[Field]:
        saved = self.old.written() if self.old else {}

        def field(key: str, label: str, about: str = "", **more: Any) -> Setting:
            about = about or ConnectionSpec.model_fields[key].description or ""
            return Setting((key,), label, SettingValue.optional(saved.get(key)), about, **more)

        yield self.name_field("What targets and judges call it.")
        yield field("base_url", "Base URL")
        yield field("api_key_env", "Key's variable")
        yield field("api", "API", choices=("chat", "responses"), default="chat")
        about = "A line for each HTTP header: X-Api-Key={env.MY_KEY}"
        yield field("headers", "Headers", about, parse=_headers, format=_format_headers, lines=True)
        about = "Default fields of each request, which a target's or judge's own override: {\"temperature\": 0}"
        yield field("params", "Params", about, parse=parse_param)
        about = "A line for each model, in USD a million input, output and (optionally) cached tokens: small=0.15,0.60"
        yield field("prices", "Prices", about, parse=_prices, format=format_prices, lines=True)
        yield field("requests_per_minute", "Requests a minute", parse=_limit, default="no limit")
        yield field("tokens_per_minute", "Tokens a minute", parse=_limit, default="no limit")

    def draft(self, values: dict[str, Any]) -> ConnectionSpec:
        settings = {key: setting.value for key, entry in values.items() if (setting := entry.read())}
        return ConnectionSpec.parse({"name": ""} | settings)

    def more_buttons(self) -> Iterator[Button]:
        yield from super().more_buttons()
        yield Button("Test ^t", compact=True, action="screen.test")

    def action_test(self) -> None:
        if draft := self.checked_draft():
            self.app.push_screen(ConnectionTestForm(self.suite.name, self.old.name if self.old else None, draft))


class ConnectingForm(SpecForm[S]):
    """A form that can add a connection without being closed. A subclass binds `NEW_CONNECTION_KEY`."""

    def about(self, field: Field | None) -> str:
        hint = " ^n adds a connection." if isinstance(field, Setting) and field.names_connection else ""
        return super().about(field) + hint

    def apply_pick(self, field: Setting, chosen: Pick) -> None:
        if chosen is NEW_CONNECTION:
            self.action_new_connection()
        else:
            super().apply_pick(field, chosen)

    def action_new_connection(self) -> None:
        """Open the form for a new connection, then put its name in the focused or else the first connection field."""
        if not (fields := [field for field in self.query(Setting) if field.names_connection]):
            self.app.warn("No field of this form takes a connection.")
            return
        field = next((each for each in fields if each is self.focused_field()), fields[0])
        form = ConnectionForm(FormContext(self.suite, self.opened, self.observed), None)

        def added(edit: Edit | None) -> None:
            if edit and form.saved:
                # `opened` stays as it is, so that saving still detects what others have changed meanwhile.
                self.suite = replace(self.suite, connections=[*self.suite.connections, form.saved])
                for each in fields:
                    each.choices = [connection.name for connection in self.suite.connections]
                field.fill("value", form.saved.name)

        if not self.saving:
            self.app.push_screen(form, added)


def format_prices(prices: Json) -> str:
    lines = []
    for model, price in prices.items():
        cached = f",{price['cached_input']}" if "cached_input" in price else ""
        lines.append(f"{model}={price['input']},{price.get('output', 0)}{cached}")
    return "\n".join(lines)


def _format_headers(headers: Json) -> str:
    return "\n".join(f"{name}={value}" for name, value in headers.items())


def _headers(text: str) -> Json:
    return parse_headers(filter(str.strip, text.splitlines()))


def _prices(text: str) -> Json:
    prices = {}
    for line in filter(str.strip, text.splitlines()):
        model, _, price = (piece.strip() for piece in line.rpartition("="))
        if not model:
            raise Refused(f"{quoted(line)} names no model.", "Write it like small=0.15,0.60.")
        if model in prices:
            raise Refused(f"The model {model!r} has two prices.", "Keep one line.")
        prices[model] = parse_price(model, price)
    return prices


def _limit(text: str) -> int:
    return parse_integer(text, "Write it in digits alone.")


class ConnectionTestForm(Form[None]):
    """The dialog that tests the connection `draft`, one model at a time. `saved` is its name in the suite, if any."""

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
