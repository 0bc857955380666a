"""Decides what answers each tool call: a result that the case or the suite gives, a function, or an error."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from evaltrail.domain.errors import unknown
from evaltrail.domain.messages.calls import parsed
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import Value, decode, plain, quoted
from evaltrail.engine.calls.tools.functions import FIELD, ToolFunctions, in_users_words
from evaltrail.engine.calls.tools.results import GivenResult, choose_result, read_results, result_text

if TYPE_CHECKING:
    from evaltrail.engine.calls.services import Services
    from evaltrail.engine.calls.workers.functions import SessionCall


@dataclass(frozen=True)
class Answer:
    text: str
    failed: bool = False
    seconds: float = 0.0
    trace: dict[str, Json] = field(default_factory=dict)
    """What the tool's function `printed`, and its `traceback` if it raised."""


@dataclass(frozen=True)
class Tools:
    declared: Mapping[str, Json]
    """The definition of each tool that the model is offered, by name. No other can be called."""
    results: Mapping[str, Sequence[GivenResult]]
    functions: ToolFunctions | None
    services: Services
    call_function: SessionCall | None = None
    """Calls the worker that holds this trial's state. It is set for each trial, if there are `functions`."""
    session: str = ""

    def check(self, *, has_case_results: bool) -> None:
        """Raise Refused if a result is for no tool, or if a tool lacks the function that would have to answer it."""
        for name in self.results:
            if name not in self.declared:
                raise unknown("tool", name, self.declared, field="options.tool_results")
        if self.functions and not has_case_results:
            for name in self.declared:
                if name not in self.functions.names and name not in self.results:
                    raise unknown(f"function in {self.functions.file}", name, self.functions.names, field=FIELD)

    def with_results(self, of_case: Value) -> Self:
        """Return these tools with a case's results in place of the suite's for the same tools. Raises Refused."""
        written = plain(parsed(of_case))
        own = read_results({} if isinstance(written, str) and not written.strip() else written)
        # Other targets may have more tools. But a misspelt name must not let something else answer unnoticed.
        if (self.results or self.functions) and (strange := sorted(own.keys() - self.declared.keys())):
            raise unknown("tool", strange[0], self.declared)
        return replace(self, results={**self.results, **own})

    async def answer(self, name: str, arguments: Json, earlier: Sequence[Json]) -> Answer:
        """Answer a call, after `earlier` calls of the same tool. Raises CallFailed if the suite has no answer."""
        if name not in self.declared:
            return Answer(f"Error: {unknown('tool', name, self.declared)}", failed=True)
        if not isinstance(arguments, dict):
            return Answer(f"Error: The arguments are not a JSON object: {quoted(arguments, 400)}.", failed=True)
        if given := choose_result(self.results.get(name, ()), arguments, earlier):
            return Answer(given.text, given.failed)
        if self.functions and name in self.functions.names:
            return await self._run(name, arguments)
        hint = "An item without `arguments` answers any call." if name in self.results else "Add one."
        raise CallFailed(f"`tool_results` has no result for the call {name}({quoted(arguments, 200)}). {hint}")

    async def _run(self, name: str, arguments: dict[str, Json]) -> Answer:
        assert self.call_function
        match self.declared[name]:
            case {"parameters": {"properties": {"session": _}}}:
                session = None  # The tool has an argument of that name, which is the model's to give.
            case _:
                session = self.session
        try:
            # As text, a model's arguments can't be taken for tagged values such as `{"$date": ...}`.
            result = await self.call_function({"name": name, "arguments": dumps(arguments), "session": session})
        except CallFailed as failure:
            if "traceback" not in failure.trace:  # It hung, crashed, or returned something that can't be sent.
                problem = f"The tool {name} gave no result: {in_users_words(str(failure))}"
                raise CallFailed(problem, failure.trace, outage=failure.outage) from None
            return Answer(self.services.secrets.mask_message(f"Error: {failure}"), failed=True, trace=failure.trace)
        return Answer(result_text(plain(decode(result.value))), seconds=result.seconds, trace=result.trace)
