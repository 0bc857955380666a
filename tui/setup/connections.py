"""The form that adds or edits a connection to a model endpoint."""

from collections.abc import Iterator
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Button

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import ConnectionSpec, Refused
from evaltrail.presentation.parse_input import parse_integer, parse_price
from evaltrail.tui.setup.connection_check import ConnectionTestForm
from evaltrail.tui.setup.part_form import PartForm
from evaltrail.tui.setup.setting import Setting, SettingValue
from evaltrail.tui.widgets.fields import Field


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
        about = "A line for each model, in USD a million input and output tokens: small=0.15,0.60"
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


def format_prices(prices: Json) -> str:
    return "\n".join(f"{model}={price['input']},{price.get('output', 0)}" for model, price in prices.items())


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
