"""Collects a conversation's turns, and builds the reply or the failure that the trial stores for all of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

from evaltrail.domain.events.exchanges import pack_calls
from evaltrail.domain.messages.steps import steps_of_turn
from evaltrail.domain.results.spending import as_one_call, reported_usage, sum_usages
from evaltrail.domain.scoring.requests import CallFailed
from evaltrail.domain.suite.conversations import TURN_TRACE_FIELDS, whole_conversation
from evaltrail.domain.suite.missing import Missing
from evaltrail.domain.suite.model import Target
from evaltrail.domain.suite.paths import Path, Scope, parse_path
from evaltrail.domain.suite.trace_fields import with_messages
from evaltrail.domain.text.jsontext import Json, dumps
from evaltrail.domain.values.typed import as_text, decode, plain
from evaltrail.engine.calls.targets.base import Reply, TargetKind
from evaltrail.engine.calls.workers.runtime.results import MAX_OUTPUT_MB

_TOOL_CALLS = Path("trace", None, ("tool_calls",))
_TOO_LARGE = f"The conversation's replies and steps come to more than {MAX_OUTPUT_MB} MB."
_NO_ANSWERS = ("frames", "page", "plain_page")
"""The forms of reply that spoil a conversation even if a later reply is sound."""


class Transcript:
    def __init__(self, target: Target, kind: type[TargetKind]) -> None:
        self._target, self._kind = target, kind
        # A conversation that starts again keeps what its first attempt paid.
        self._usages: list[dict[str, Json]] = []
        self._user_usages: list[dict[str, Json]] = []

    def begin(self, session: str) -> None:
        self.session, self._began, self._size = session, perf_counter(), 0
        self.turns: list[dict[str, Json]] = []
        self._replies: list[Reply] = []
        self._traces: list[dict[str, Json]] = []
        self._user_calls: list[Json] = []

    def add_user_calls(self, usage: dict[str, Json], calls: Sequence[Json]) -> None:
        self._user_usages += [usage] if usage or calls else []
        self._user_calls += calls

    def add_turn(self, asked: dict[str, Json], reply: Reply, started: float) -> None:
        """Add a turn that the target answered. `started` is the `perf_counter` at which its call began."""
        scope = Scope({}, {}, decode(reply.output), dict(reply.trace))
        if self._target.messages:
            with suppress(Missing):  # The turn's tool calls are then unknown.
                scope.trace = with_messages(scope.trace, parse_path(self._target.messages).read(scope))
        from_spans = "spans" in scope.trace and not self._target.messages
        steps, said = steps_of_turn(scope.trace.get("messages"), asked["message"], has_history=not from_spans)
        turn = asked | {"output": reply.output, "latency": round(reply.latency, 6), "steps": steps}
        if (text := self._reply_text(reply, scope, said)) != reply.output:
            turn["reply"] = text
        if steps is not None and self._target.messages:  # They may hold the earlier turns' calls too.
            scope.trace["messages"] = steps
        with suppress(Missing):
            scope.trace["tool_calls"] = plain(_TOOL_CALLS.read(scope))
        usage = reply.usage or ({} if self._kind.calls_model else reported_usage(reply.output))
        self._replies.append(reply)
        self._size += len(dumps([reply.output, steps]))
        if self._size > MAX_OUTPUT_MB * 10**6:
            raise self.target_failure(asked, CallFailed(_TOO_LARGE, usage=usage), started)
        self._add(turn | {"output_text": reply.output_text}, scope.trace, usage, started)

    def _reply_text(self, reply: Reply, scope: Scope, said: str | None) -> str:
        """Return what the user reads of an output: its `answer`, else its last message, else all of it."""
        if self._target.answer:
            with suppress(Missing):  # The evaluators report an answer that is missing.
                return as_text(parse_path(self._target.answer).read(scope))
        if self._target.messages and said is not None:
            return said
        return reply.output_text or as_text(scope.output)

    def _add(self, turn: dict[str, Json], trace: dict[str, Json], usage: dict[str, Json], started: float) -> None:
        turn |= {name: trace.get(name) for name in TURN_TRACE_FIELDS}
        turn |= {"usage": usage or None, "steps": turn.get("steps") or None}
        self.turns.append({name: value for name, value in turn.items() if value is not None or name == "output"})
        if "spans" in trace:
            trace = trace | {
                "spans": [_of_turn(each, len(self.turns), started - self._began) for each in trace["spans"]]
            }
        self._traces.append(trace)
        self._usages.append(usage)

    def reply(self, ended: str) -> Reply:
        """Return the last reply, with the trace, time and usage of the whole conversation."""
        trace, forms = self._trace() | {"ended": ended}, [each.form for each in self._replies]
        if waits := [turn["first_token"] for turn in self.turns if "first_token" in turn]:
            trace["first_token"] = max(waits)
        return replace(
            self._replies[-1],
            latency=sum(each.latency for each in self._replies),
            trace=trace,
            usage=as_one_call(self._usages),
            form=next((form for form in forms if form in _NO_ANSWERS), forms[-1]),
        )

    def target_failure(self, asked: dict[str, Json], failure: CallFailed, started: float) -> CallFailed:
        from_spans = "spans" in failure.trace
        steps, _ = steps_of_turn(failure.trace.get("messages"), asked["message"], has_history=not from_spans)
        self._add(asked | {"steps": steps, "error": str(failure)}, failure.trace, failure.usage, started)
        if not failure.usage:  # As with a single call, one that failed without reporting any usage is not counted.
            self._usages.pop()
        trace = failure.trace | self._trace()
        return CallFailed(f"Turn {len(self.turns)}: {failure}", trace, as_one_call(self._usages), outage=failure.outage)

    def user_failure(self, failure: CallFailed) -> CallFailed:
        self._user_usages += [failure.usage] if failure.usage else []
        self._user_calls += failure.trace.get("calls", ())
        own = {name: failure.trace[name] for name in ("traceback",) if name in failure.trace}
        message = f"The simulated user failed at turn {len(self.turns) + 1}: {failure}"
        return CallFailed(message, self._trace() | own | {"user_erred": True}, as_one_call(self._usages), outage=True)

    def _trace(self) -> dict[str, Json]:
        def joined(name: str) -> list[Json]:
            return [item for trace in self._traces for item in trace.get(name, ())]

        def numbered(name: str) -> str:
            texts = ((number, trace.get(name)) for number, trace in enumerate(self._traces, 1))
            return "\n".join(f"Turn {number}: {text.rstrip()}" for number, text in texts if text)

        trace: dict[str, Json] = {
            "session": self.session,
            "turns": self.turns,
            "messages": whole_conversation(self.turns),
        }
        lists = "spans", "documents", "document_ids"
        trace |= {name: joined(name) for name in lists if any(name in each for each in self._traces)}
        trace |= {name: each[name] for each in self._traces for name in ("prompt", "values") if name in each}
        if all("tool_calls" in turn for turn in self.turns):
            trace["tool_calls"] = joined("tool_calls")
        more = {
            "spans_note": numbered("spans_note"),
            "gaps": {
                name: f"Turn {number}: {why}"
                for number, each in enumerate(self._traces, 1)
                for name, why in each.get("gaps", {}).items()
            },
            "printed": numbered("printed"),
            "calls": self._calls(),
            "user_calls": pack_calls(self._user_calls),
            "user_usage": sum_usages(self._user_usages),
        }
        return trace | {name: value for name, value in more.items() if value}

    def _calls(self) -> list[Json]:
        """Return every turn's requests. Only the last turn's keep their text, which may repeat all the earlier ones."""
        return [
            {key: value for key, value in call.items() if key != "request" or number == len(self._traces)}
            | {"turn": number}
            for number, trace in enumerate(self._traces, 1)
            for call in trace.get("calls", ())
        ]


def _of_turn(span: Json, number: int, offset: float) -> Json:
    """Return a turn's span with its times counted from the start of the conversation."""
    events = [event | {"time": round(event["time"] + offset, 6)} for event in span.get("events", ())]
    return span | {"turn": number, "start": round(span["start"] + offset, 6), "events": events}
