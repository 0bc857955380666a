"""Prints the result of a pairwise judging: the verdict, how far the judge can be trusted, and some of its reasons."""

from collections.abc import Iterator
from dataclasses import asdict

from evaltrail.cli.printing import say
from evaltrail.cli.slice_text import VERDICT_STYLES
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import plain
from evaltrail.engine import Preference, PreferredCaseDetail, Workspace
from evaltrail.engine.frontend import preference_wording as wording
from evaltrail.presentation.literal import one_line
from evaltrail.presentation.trial_wording import STYLES

_STYLES = {"loss": STYLES["failed"], "win": STYLES["passed"], "error": STYLES["error"]}
_LINE_LENGTH = 300


def _details(workspace: Workspace, result: Preference, outcome: str, limit: int) -> Iterator[PreferredCaseDetail]:
    cases = [case for case in result.cases if case.outcome == outcome]
    return (workspace.preferences.detail(result, case) for case in cases[: limit or None])


def preference_json(workspace: Workspace, result: Preference, limit: int | None) -> Json:
    if limit is None:
        return result.as_json()
    outcomes = dict.fromkeys(case.outcome for case in result.cases)
    details = (each for outcome in outcomes for each in _details(workspace, result, outcome, limit))
    return result.as_json() | {"cases": list(map(_case_json, details))}


def _case_json(detail: PreferredCaseDetail) -> Json:
    pairs = [
        vars(pair) | {"outputs": list(map(plain, pair.outputs)), "answers": list(map(asdict, pair.answers))}
        for pair in detail.pairs
    ]
    return vars(detail) | {"inputs": plain(detail.inputs), "pairs": pairs}


def print_preference(workspace: Workspace, result: Preference, limit: int, *, asked_now: bool) -> None:
    say(wording.title(result), "bold cyan")
    headline = f"{result.verdict.capitalize()}: {wording.verdict_reason(result)}"
    say(headline, f"bold {VERDICT_STYLES.get(result.verdict, '')}")
    for sentence in (*wording.evidence(result), *wording.judge_checks(result)):
        say(sentence, indent=2)
    for sentence in wording.caveats(result):
        say(sentence, STYLES["error"], indent=2)
    for label, text in wording.settings(result).items():
        say(f"{label}: {one_line(text, _LINE_LENGTH)}", "dim", indent=2)
    if asked_now:
        reused = f", and reused {counted(result.reused, 'answer')} about the same outputs" if result.reused else ""
        say(f"This command asked {counted(result.calls, 'question')}{reused}.", "dim", indent=2)
    names = wording.side_names(result)
    for outcome, count in (("loss", result.losses), ("win", result.wins), ("error", result.errors)):
        if count:
            say()
            heading = "Errors" if outcome == "error" else f"Won by {names[outcome == 'win']}"
            some = f"first {limit:,} of " if 0 < limit < count else ""
            say(f"{heading} ({some}{count:,})", f"bold {_STYLES[outcome]}")
        for detail in _details(workspace, result, outcome, limit):
            say(one_line(detail.case), "bold", indent=2)
            if gist := wording.gist(detail, names):
                say(one_line(gist, _LINE_LENGTH), indent=4)
