"""Prices the model calls in an agent's spans by the prices of the suite's connections."""

import re
from collections.abc import Iterator, Sequence
from shlex import quote

from evaltrail.domain.errors import Refused
from evaltrail.domain.spans.usage import ModelCall
from evaltrail.domain.suite.model import Suite
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.calls.models.providers import Tokens, cost_of

_DATE = re.compile(r"[-@](?:20\d\d-\d\d-\d\d|20\d{6})$")


class Unpriced(Refused):
    """Raised when a cost is unknown only because of the suite's prices."""


def total_tokens(calls: Sequence[ModelCall]) -> dict[str, Json]:
    """Return the tokens of all the calls. A figure that one of them lacks is left out, as the sum would be too low."""
    counts = [_tokens(call) for call in calls]
    sides = {"input_tokens": [each.input for each in counts], "output_tokens": [each.output for each in counts]}
    return {name: sum(filter(None, side)) for name, side in sides.items() if side and None not in side}


def total_cost(calls: Sequence[ModelCall], suite: Suite) -> float:
    """Return the cost of all the calls in US dollars. Raises Refused, with the reason, if that of any is unknown."""
    if not calls:
        hint = (
            "Instrument the model's client. If the call needed no model, set `gen_ai.usage.input_tokens` and "
            "`gen_ai.usage.output_tokens` to 0 on its `invoke_agent` span."
        )
        raise Refused("No span records a model's tokens.", hint)
    total = 0.0
    for call in calls:
        if None in (tokens := _tokens(call)):
            hint = "A streamed reply has them only if the request asks for its usage."
            raise Refused(f"The span {quoted(call.span)} doesn't count its tokens.", hint)
        total += cost_of(tokens, _price(call, suite))
    return total


def _tokens(call: ModelCall) -> Tokens:
    if not call.tokens:
        return Tokens()
    return Tokens(call.tokens.input, 0 if call.is_embedding else call.tokens.output, call.tokens.cached)


def _price(call: ModelCall, suite: Suite) -> dict[str, float]:
    if not call.models:
        raise Refused(f"The span {quoted(call.span)} doesn't name its model.")
    for name in _price_names(call.models):
        prices = {each.name: each.prices[name] for each in suite.connections if name in each.prices}
        first = next(iter(prices.values()), None)
        if any(price != first for price in prices.values()):
            connections = " and ".join(map(repr, prices))
            raise Unpriced(f"The connections {connections} price the model {name!r} differently.", "Make them agree.")
        if first:
            return first
    name = _DATE.sub("", call.models[0])
    verb, connection = ("edit", suite.connections[0].name) if suite.connections else ("add", "prices")
    command = f"evaltrail connection {verb} {quote(suite.name)} {quote(connection)} --price {quote(name)}=IN,OUT"
    raise Unpriced(f"The model {name!r} has no price.", f"`{command}` sets it, in US dollars a million tokens.")


def _price_names(models: Sequence[str]) -> Iterator[str]:
    """Yield the names under which a model may have its price. One that ends in a date also goes by its plain name."""
    for name in models:
        yield name
        yield _DATE.sub("", name)
