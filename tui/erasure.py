"""The forms that ask for confirmation before text is erased permanently: redacting cases or a text, and pruning."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, TypeAlias

from textual.widget import Widget
from textual.widgets import Button, Static

from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import quoted
from evaltrail.engine import Pruning, Redaction, RunView, TextRedaction
from evaltrail.presentation.literal import literal
from evaltrail.tui.widgets.fields import ChoiceField, TextField
from evaltrail.tui.widgets.form import Form

_Erasure: TypeAlias = Redaction | TextRedaction | Pruning
_ERASE_OUTPUTS = {"traces": False, "traces, outputs, errors and notes": True}


class _ErasureForm(Form[_Erasure]):
    """A form that erases data. The first submit shows a preview, and a second with the same values erases."""

    asks_for_message = True
    AUTO_FOCUS = "Field *, Input"
    warning: ClassVar[str]

    def __init__(self, title: str, verb: str) -> None:
        super().__init__(title, verb)
        self._previewed: dict[str, Any] | None = None
        self._result: _Erasure | None = None
        self._erased = False
        self._summary = Static(literal(f"{self.warning} You will see what goes before anything does."))

    def fields(self) -> Iterator[Widget]:
        yield self._summary

    def erase(self, values: dict[str, Any], *, dry_run: bool) -> _Erasure:
        raise NotImplementedError

    def save(self, values: dict[str, Any]) -> _Erasure:
        confirmed = values == self._previewed
        result = self.erase(values, dry_run=not confirmed)
        self._previewed, self._erased = values, confirmed
        return result

    def action_submit(self) -> None:
        if self._result:
            self.dismiss(self._result)
        else:
            super().action_submit()

    def finish(self, result: _Erasure) -> None:
        self.saving = False
        self._summary.update(literal("\n".join(result.sentences())))
        if self._erased:
            self._result = result
            self.query("Field, .why").set(display=False)
            go, close = self.query(Button)
            go.display, close.label = False, "Close esc"
            self.show_status(result.unfinished or "", error=True)
        else:
            self.show_status(f"{self.verb} again to go ahead. It can't be undone.")


class RedactForm(_ErasureForm):
    warning = "Names, values, outputs, notes and traces are erased from every revision and run. Scores stay."

    def __init__(self, suite: str, names: Sequence[str]) -> None:
        what = quoted(names[0], 40) if len(names) == 1 else counted(len(names), "case")
        super().__init__(f"Redact {what}?", "Redact")
        self._suite, self._names = suite, names

    def erase(self, values: dict[str, Any], *, dry_run: bool) -> Redaction:
        return self.workspace.cases.redact(self._suite, *self._names, dry_run=dry_run, message=self.message)


class RedactTextForm(_ErasureForm):
    warning = "A text, such as a key, is erased from the settings, cases, runs and messages of every suite."

    def __init__(self) -> None:
        super().__init__("Redact a text?", "Redact")

    def fields(self) -> Iterator[Widget]:
        yield from super().fields()
        yield TextField("text", "Text", hidden=True)
        yield TextField("variable", "Or variable", hint="The name of a variable that holds it, which may be in .env.")

    def erase(self, values: dict[str, Any], *, dry_run: bool) -> TextRedaction:
        text, variable = values["text"] or None, values["variable"].strip() or None
        return self.workspace.history.redact_text(text, variable=variable, dry_run=dry_run, message=self.message)


class PruneForm(_ErasureForm):
    warning = "Pruning gives space back. Scores stay."

    def __init__(self, run: RunView) -> None:
        super().__init__(f"Prune runs of {run.suite}?", "Prune")
        self._run = run
        self._with_earlier = {f"run {run.run}": False, f"run {run.run} and all before it": True}

    def fields(self) -> Iterator[Widget]:
        yield from super().fields()
        yield ChoiceField("which", "Runs", list(self._with_earlier))
        yield ChoiceField("what", "Erase", list(_ERASE_OUTPUTS))

    def erase(self, values: dict[str, Any], *, dry_run: bool) -> Pruning:
        runs, last = self.workspace.runs, self._run.run
        with_earlier = self._with_earlier[values["which"]]
        chosen = [number for number in runs.endings(self._run.suite) if number <= last] if with_earlier else []
        outputs = _ERASE_OUTPUTS[values["what"]]
        return runs.prune(*chosen or [last], outputs=outputs, dry_run=dry_run, message=self.message)
