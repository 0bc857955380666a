"""Describes where two trials' steps differ, and lays out two conversations side by side."""

from collections.abc import Iterator

from evaltrail.domain.results.figures import SYMBOLS
from evaltrail.domain.values.typed import Value, as_text
from evaltrail.engine.analysis.comparing.side_by_side import SideBySideRow, TextPiece, output_rows, value_rows
from evaltrail.engine.analysis.comparing.step_comparison import Parting, StepComparison
from evaltrail.engine.analysis.comparing.trial_steps import TrialStep
from evaltrail.engine.results.chat import ChatView
from evaltrail.engine.results.trial_parts import parts_of
from evaltrail.engine.results.trial_view import TrialDetail

_VERBS = {
    "message": "the user says",
    "tool_call": "calls {}",
    "tool_result": "{} returns",
    "tool_error": "{} fails:",
    "reply": "replies",
    "error": "errs:",
}
_PLACES = {
    "message": "the user's message",
    "tool_call": "the arguments of {}",
    "tool_result": "the result of {}",
    "tool_error": "the result of {}",
    "reply": "the reply",
    "error": "the error",
}
_MOST_TURNS = 30


def step_text(step: TrialStep | None) -> str:
    if step is None:
        return "(no further step)"
    value = as_text(step.value) if step.recorded else "" if step.kind == "tool_call" else "(not recorded)"
    return f"{_VERBS[step.kind].format(step.tool)} {value}".rstrip()


def step_findings(found: StepComparison) -> Iterator[tuple[str, Parting | None]]:
    """Yield each sentence about two trials' steps, with the difference that it introduces, if any."""
    if found.status == "same":
        yield "Both sides took the same steps.", None
    elif found.status == "unknown":
        yield f"Where the steps differ is unknown: {found.reason}.", None
    subjects = "The recorded steps" if found.reason else "The steps", "The tool calls"
    for subject, parting in zip(subjects, found.partings, strict=False):
        yield f"{subject} first differ {_place(parting)}.", parting


def _place(parting: Parting) -> str:
    steps = [step for step in (parting.first, parting.second) if step]
    turn = min((step.turn for step in steps if step.turn), default=None)
    if len(steps) == 2 and len(places := {_PLACES[step.kind].format(step.tool) for step in steps}) == 1:
        place = places.pop()
    elif parting.is_of_tools:
        place = "the choice of a tool"
    else:
        place = _PLACES["error" if any(step.kind == "error" for step in steps) else parting.step.kind]
    return f"in turn {turn}, at {place}" if turn else f"at {place}"


def parting_row(parting: Parting, limit: int) -> SideBySideRow:
    return value_rows({"": step_text(parting.first)}, {"": step_text(parting.second)}, limit)[0]


def case_rows(
    first: TrialDetail | None, second: TrialDetail | None, limit: int
) -> tuple[list[SideBySideRow], list[SideBySideRow]]:
    """Return rows for a case's values on two sides, and rows for the outputs or for the conversations."""
    sides = [(detail, parts_of(detail)) for detail in (first, second) if detail]
    has_chats = all(parts.chat for _, parts in sides)
    olds, news = (detail.case.values if detail else {} for detail in (first, second))
    hidden = {name for detail, parts in sides for name in detail.case.values.keys() - parts.values.keys()}
    for column in {parts.chat.column for _, parts in sides if parts.chat and parts.chat.column}:
        # A script stays if no chat is shown, or if it was edited, since the chat may not show the edit.
        if not has_chats or (first and second and olds.get(column) != news.get(column)):
            hidden.discard(column)
    olds, news = ({name: value for name, value in side.items() if name not in hidden} for side in (olds, news))
    if has_chats:
        outputs = list(_chat_rows(sides[0][1].chat if first else None, sides[-1][1].chat if second else None, limit))
    else:
        outputs = output_rows(first.trial if first else None, second.trial if second else None, limit)
    return value_rows(olds, news, limit), outputs


def _chat_rows(first: ChatView | None, second: ChatView | None, limit: int) -> Iterator[SideBySideRow]:
    count = max(len(chat.turns) for chat in (first, second) if chat)
    # The end is kept, since the output is the last reply.
    shown = [number for number in range(1, count + 1) if number < _MOST_TURNS or number == count]
    for number in shown:
        if number > _MOST_TURNS and number == count:
            note = [TextPiece(f"… turns {_MOST_TURNS} to {count - 1} are left out", "note")]
            yield SideBySideRow("", note, note, same=True)
        olds, news = (_turn_fields(chat, number) for chat in (first, second))
        order = [name for name in ("user", "steps", "reply", "error", "checks") if name in olds or name in news]
        rows = {row.label: row for row in value_rows(olds, news, limit)}
        yield from (rows[name]._replace(label=f"turn {number}" if name == "user" else f"  {name}") for name in order)
    endings = [{"ended": chat.ending} if chat else {} for chat in (first, second)]
    yield from value_rows(endings[0], endings[1], limit)


def _turn_fields(chat: ChatView | None, number: int) -> dict[str, Value]:
    if not chat or number > len(chat.turns):
        return {}
    turn = chat.turns[number - 1]
    lines = list(turn.lines())
    fields = {
        "user": turn.message,
        "steps": "\n".join(f"{line.label} {line.text}" for line in lines if line.kind in ("step", "failed")),
        "error" if turn.error else "reply": next(line.text for line in lines if line.kind in ("reply", "error")),
        "checks": "\n".join(f"{SYMBOLS[check.outcome]} {check.evaluator}" for check in turn.checks),
    }
    return {name: text for name, text in fields.items() if text}
