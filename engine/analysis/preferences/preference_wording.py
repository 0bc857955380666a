"""Formats a pairwise judging's result as plain text, for the CLI, the TUI and reports."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from evaltrail.domain.history.redacted_cases import ERASED
from evaltrail.domain.results.figures import interval, percent, spent
from evaltrail.domain.text.control_characters import visible
from evaltrail.domain.text.wording import counted, listed
from evaltrail.domain.values.typed import Value
from evaltrail.engine.analysis.comparing.comparison_wording import side_names as side_names
from evaltrail.engine.analysis.comparing.comparison_wording import title as title
from evaltrail.engine.analysis.comparing.side_by_side import SideBySideRow, TextPiece, value_rows
from evaltrail.engine.results.verdict_wording import p_in_words

if TYPE_CHECKING:
    from evaltrail.domain.results.preferences import PairOutcome, Share
    from evaltrail.engine.analysis.preferences.details import JudgeAnswer, PreferredCaseDetail
    from evaltrail.engine.analysis.preferences.results import Preference
    from evaltrail.engine.analysis.preferences.voting import BlindPair

_MOST_ITERATIONS = 10
_LEADING_CHARACTERS = 300


def judge_name(preference: Preference) -> str:
    return "people" if preference.model is None else preference.model


def outcome_in_words(outcome: PairOutcome, names: tuple[str, str]) -> str:
    return {"win": f"{names[1]} wins", "loss": f"{names[0]} wins"}.get(outcome, outcome)


def order_in_words(answer: JudgeAnswer, names: tuple[str, str]) -> str:
    """Say which side a reason means by "response 1", and what the judge answered in that order."""
    return f"With {names[answer.shown_first]} as response 1: {outcome_in_words(answer.outcome, names)}."


def verdict_reason(preference: Preference) -> str:
    """Return why the verdict is what it is, worded to follow the verdict and a colon, as in "Better: …"."""
    (first, second), p = side_names(preference), p_in_words(preference.p_value)
    if preference.verdict != "inconclusive":
        how = "more" if preference.verdict == "better" else "less"
        return f"{second} is preferred {how} often than {first}, beyond chance ({p})."
    if preference.pending and preference.model is not None:
        return f"the judge has yet to be asked about {counted(preference.pending, 'case')}."
    if preference.biased:
        return "the later run's cases were chosen by the earlier run's outcomes, which favours one side."
    if preference.errors_could_undo:
        ahead = second if preference.wins > preference.losses else first
        return f"{ahead} is ahead ({p}), but the {counted(preference.errors, 'case')} with an error could undo that."
    if preference.win_rate is None:
        return "neither side won a case."
    said = f"chance alone could explain the wins and losses ({p})."
    one_sided = not (preference.low or 0) <= 0.5 <= (preference.high or 0)
    return f"{said} The interval leaves out 50%, but the p-value alone decides." if one_sided else said


def _share(share: Share) -> str:
    bounds = interval(share.low, share.high, as_percent=True)
    return f"{percent(share.rate)} of {share.cases:,} (95% interval {bounds})"


def evidence(preference: Preference) -> Iterator[str]:
    """Yield the sentences that follow the verdict: the counts and the win rate."""
    second = side_names(preference)[1]
    equal = f" ({preference.equal:,} with equal outputs)" if preference.equal else ""
    yield f"For {second}: {preference.wins:,} won, {preference.losses:,} lost, {preference.ties:,} tied{equal}."
    if preference.win_rate is not None:
        bounds = interval(preference.low, preference.high, as_percent=True)
        yield f"Win rate {percent(preference.win_rate)}, without ties (95% interval {bounds})."


def judge_checks(preference: Preference) -> Iterator[str]:
    """Yield the sentences that say how far the judge can be trusted."""
    if preference.consistency.cases:
        yield f"Same answer when swapped: {_share(preference.consistency)}."
    if preference.prefers_longer.cases:
        yield f"The longer output won: {_share(preference.prefers_longer)}."
    if preference.agreement.cases:
        yield f"Agrees with people: {_share(preference.agreement)}."


def caveats(preference: Preference, quote: Callable[[str], str] = str) -> Iterator[str]:
    """Yield a sentence for each group of cases that has no vote. `quote` formats the name of a case."""
    if preference.errors:
        yield f"{counted(preference.errors, 'case')} erred in a target or in the judge, and gave no vote."
    if preference.pending and preference.model is None:
        yield f"Nobody has voted on {counted(preference.pending, 'case')} yet."
    first, second = side_names(preference)
    reasons = {
        "only_first": f"that only {first} has",
        "only_second": f"that only {second} has",
        "changed": "with other inputs on each side",
        "erased": "with an erased output",
    }
    for reason, words in reasons.items():
        if names := [quote(each.case) for each in preference.left_out if each.reason == reason]:
            yield f"Left out: {counted(len(names), 'case')} {words} ({listed(names)})."
    for number in preference.incomplete_runs:
        yield f"Run {number} is not complete, so only the trials that it has finished are paired."
    if not preference.inputs:
        yield "No column was taken for the cases' input, so the outputs are judged alone."


def settings(preference: Preference) -> dict[str, str]:
    """Return who judged, by what and at what cost, keyed by their headings."""
    where = f" on {preference.connection}" if preference.connection else ""
    cost = f" ({spent(preference.usage)})" if preference.usage else ""
    found = {"Criterion": preference.criterion, "Judge": judge_name(preference) + where + cost}
    return found | ({"Inputs shown": ", ".join(preference.inputs)} if preference.inputs else {})


def gist(detail: PreferredCaseDetail, names: tuple[str, str]) -> str:
    """Return the error or the one reason that best explains a case's outcome. It is empty if there is none."""
    for pair in (each for each in detail.pairs if each.outcome == detail.outcome):
        errors = [f"{name}: {error}" for name, error in zip(names, pair.errors, strict=True) if error]
        errors += [f"The judge: {answer.error or ERASED}" for answer in pair.answers if answer.outcome == "error"]
        if errors:
            return errors[0]
        if answer := next((each for each in pair.answers if each.reason), None):
            return f"{answer.reason} (Response 1 is {names[answer.shown_first]}.)"
    return ""


def detail_rows(detail: PreferredCaseDetail, names: tuple[str, str], limit: int) -> list[SideBySideRow]:
    """Lay out a case's inputs, outputs and reasons, with each text cut to `limit` characters."""
    inputs, rows = _input_rows(detail.inputs, limit), list[SideBySideRow]()
    for pair in detail.pairs[:_MOST_ITERATIONS]:
        if len(detail.pairs) > 1:
            rows.append(
                _across(
                    f"iteration {pair.iteration}", TextPiece(visible(outcome_in_words(pair.outcome, names)), "changed")
                )
            )
        sides = zip(pair.outputs, pair.errors, pair.erased, strict=True)
        old, new = (_output(*side, limit) for side in sides)
        rows.append(SideBySideRow("output", old, new, same=old == new))
        for answer in pair.answers:
            text = _text(answer.error or answer.reason, limit) if answer.error or answer.reason else []
            rows.append(_across("judge", TextPiece(f"{visible(order_in_words(answer, names))} ", "note"), *text))
    if (rest := len(detail.pairs) - _MOST_ITERATIONS) > 0:
        rows.append(_across("", TextPiece(f"… {counted(rest, 'more iteration')}", "note")))
    if detail.person:
        rows.append(_across("person", TextPiece(visible(outcome_in_words(detail.person, names)))))
    # Long inputs go last, since they would push the outputs and the reasons off the screen.
    is_long = sum(len(span.text) for row in inputs for span in row.first) > _LEADING_CHARACTERS
    return [*rows, _across("", TextPiece(" ")), *inputs] if is_long else [*inputs, *rows]


def blind_rows(pair: BlindPair, limit: int) -> list[SideBySideRow]:
    outputs = SideBySideRow("", _text(pair.left, limit), _text(pair.right, limit))
    return [*_input_rows(pair.inputs, limit), outputs]


def _input_rows(inputs: dict[str, Value], limit: int) -> list[SideBySideRow]:
    return [_across(name, *_text(value, limit)) for name, value in inputs.items()]


def _across(label: str, *spans: TextPiece) -> SideBySideRow:
    return SideBySideRow(label, list(spans), list(spans), same=True)


def _output(value: Value, error: str | None, erased: bool, limit: int) -> list[TextPiece]:
    if error:
        return [TextPiece("error: ", "note"), *_text(error, limit)]
    return [TextPiece("(erased)", "note")] if erased else _text(value, limit)


def _text(value: Value, limit: int) -> list[TextPiece]:
    """Show a value from its start. Words that differ between sides aren't marked, since the whole of each is judged."""
    return value_rows({"": value}, {}, limit)[0].first
