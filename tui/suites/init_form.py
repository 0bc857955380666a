"""The form that writes a first suite file, as `evaltrail init` does, and applies it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rich.text import Text
from textual.suggester import SuggestFromList

from evaltrail.domain.text.wording import listed
from evaltrail.engine import Edit, Refused
from evaltrail.engine.frontend import INIT_CHOICES, INIT_QUESTIONS, FirstSuite, Question, Starter
from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.widgets.fields import ChoiceField, Field, TextField
from evaltrail.tui.widgets.preview_form import PreviewForm

_LABELS = {"api_key_env": "key variable", "base_url": "base URL", "url": "URL", "output": "file"}
_GUESS = "as suits the data"


class InitForm(PreviewForm[Edit, FirstSuite]):
    """Shows the questions that the answers so far lead to. An empty field takes the guess that it shows."""

    placeholder = "The suite file shows here."

    def __init__(self, starter: Starter) -> None:
        super().__init__("Write a first suite", "Write")
        self._starter = starter
        self._asked: dict[str, Question] = {}
        self._testing = ""

    def fields(self) -> Iterable[Field]:
        survey = self._starter.survey
        guesses = {"testing": survey.likely_subject, "provider": survey.likely_provider}
        for key in INIT_QUESTIONS:
            field: Field
            if key in guesses:
                field = ChoiceField(key, key, list(INIT_CHOICES[key]), guesses[key])
            elif key in INIT_CHOICES:
                field = ChoiceField(key, key, [_GUESS, *INIT_CHOICES[key]])
            else:
                field = TextField(key, _LABELS.get(key, key))
            field.display = key == "testing"
            yield field

    def on_descendant_focus(self) -> None:
        self._show_question()

    def _show_question(self) -> None:
        """Spell out the current field's question alone, which leaves room for the preview."""
        for field in self.query(Field):
            question = self._asked.get(field.key)
            offers = question.suggestions if question and isinstance(field, TextField) else ()
            choices = f" Choices: {listed(offers, 4)}." if len(offers) > 1 else ""
            field.set_hint(INIT_QUESTIONS[field.key] + choices if field.has_focus_within else "")

    def _plan(self, values: dict[str, Any]) -> FirstSuite:
        asked: dict[str, Question] = {}

        def answer(question: Question) -> str | None:
            asked[question.key] = question
            return None if values[question.key] == _GUESS else str(values[question.key])

        try:
            planned = self._starter.plan(answer)
        except Refused:
            # The later fields stay while an answer is half typed.
            asked = (self._asked if values["testing"] == self._testing else {}) | asked
            raise
        finally:
            self._asked, self._testing = asked, values["testing"]
            self.call_later(self._show_fields)
        return planned

    def _show_fields(self) -> None:
        for field in self.query(Field):
            field.display = (question := self._asked.get(field.key)) is not None
            if question and isinstance(field, TextField):
                meaning = question.meanings.get(guess := question.default or "")
                field.set_placeholder(f"{guess}: {meaning}" if meaning else guess)
                field.suggest(SuggestFromList(map(one_line, question.suggestions)))
        self._show_question()

    def compute_preview(self, values: dict[str, Any]) -> FirstSuite:
        return self._plan(values)

    def format_preview(self, outcome: FirstSuite, width: int) -> Text:
        lines = [literal(f"This writes {listed(list(outcome.files))}. {outcome.summary}", "bold")]
        notes = list(outcome.notes)
        if self._starter.convert_command():
            notes.insert(0, "To keep this folder's promptfoo tests, press Esc and then C instead.")
        lines += [literal(f"! {note}", "yellow") for note in notes]
        text = outcome.files[outcome.file].splitlines()
        return Text("\n").join([*lines, *(literal(line, "dim" if line.startswith("#") else "") for line in text)])

    def save(self, values: dict[str, Any]) -> Edit:
        written = self._starter.write(self._plan(values))
        edit = self.workspace.suites.apply(written.file)
        summary = f"Wrote {listed(list(written.files))}. Press r to run it."
        return replace(edit, summary=summary, warnings=tuple(written.notes))
