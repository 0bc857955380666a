"""The forms that ask a pairwise judge and begin a blind vote, and the thread in which the judge is asked."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any

from textual.suggester import SuggestFromList

from evaltrail.engine import JudgingProgress, Preference, SuiteView
from evaltrail.presentation.parse_input import parse_cost_limit, parse_integer
from evaltrail.tui.compare.sides import Sides
from evaltrail.tui.widgets.fields import Field, TextField
from evaltrail.tui.widgets.form import Form

_DEFAULT_CRITERION = "It is the more correct and helpful answer."


class BackgroundJudging:
    """Asks a judge in a thread. It is no daemon, so that quitting still commits the answers that were paid for."""

    def __init__(self, ask: Callable[..., Preference]) -> None:
        """Return once the judge is being asked or has nothing to be asked. Raise the error if that is refused."""
        self.cancel = threading.Event()
        self.progress: JudgingProgress | None = None
        self.result: Future[Preference] = Future()
        self._begun = threading.Event()
        threading.Thread(target=self._work, args=[ask], name="evaltrail judging", daemon=False).start()
        self._begun.wait()
        if not self.progress:
            self.result.result()

    def _work(self, ask: Callable[..., Preference]) -> None:
        try:
            self.result.set_result(ask(on_progress=self._report, cancel=self.cancel))
        except Exception as error:
            self.result.set_exception(error)
        self._begun.set()

    def _report(self, progress: JudgingProgress) -> None:
        self.progress = progress
        self._begun.set()
        if not threading.main_thread().is_alive():
            self.cancel.set()


def _criterion_field(shown: Preference | None, hint: str) -> Field:
    return TextField("criterion", "Criterion", shown.criterion if shown else _DEFAULT_CRITERION, hint=hint)


class AskForm(Form[BackgroundJudging]):
    asks_for_message = True

    def __init__(self, suite: SuiteView, sides: Sides, shown: Preference | None) -> None:
        super().__init__("Ask a judge which output is better", "Ask")
        self._suite, self._sides, self._shown = suite, sides, shown

    def fields(self) -> Iterator[Field]:
        shown = self._shown
        judge = shown if shown and shown.model else self._suite.judge
        yield _criterion_field(shown, "Each pair without a stored answer costs two calls.")
        connection = TextField("connection", "Connection", judge.connection or "", placeholder="default: OpenAI")
        connection.suggest(SuggestFromList([each.name for each in self._suite.connections]))
        yield connection
        yield TextField("model", "Model", judge.model or "")
        columns = ", ".join(shown.chosen_inputs) if shown else ""
        yield TextField("inputs", "Inputs", columns, placeholder="columns to show it; default: what the targets read")
        yield TextField("max_cost", "Max cost", placeholder="optional, in US dollars")
        yield TextField("concurrency", "Concurrency", "10")

    def save(self, values: dict[str, Any]) -> BackgroundJudging:
        ask = partial(
            self.workspace.preferences.ask,
            *self._sides,
            values["criterion"],
            connection=values["connection"].strip(),
            model=values["model"].strip(),
            inputs=[name.strip() for name in values["inputs"].split(",") if name.strip()],
            concurrency=parse_integer(values["concurrency"], field="concurrency"),
            max_cost=parse_cost_limit(values["max_cost"]),
            message=self.message,
        )
        return BackgroundJudging(ask)


class VoteForm(Form[Preference]):
    def __init__(self, sides: Sides, shown: Preference | None) -> None:
        super().__init__("Vote without seeing whose output is whose", "Begin")
        self._sides, self._shown = sides, shown

    def fields(self) -> Iterator[Field]:
        yield _criterion_field(self._shown, "A judge is compared with the votes by its own criterion.")

    def save(self, values: dict[str, Any]) -> Preference:
        return self.workspace.preferences.votes(*self._sides, values["criterion"])
