"""Says in every page's header, and in the form that starts a run, if the suite and its file differ."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.text import Text
from textual.message import Message
from textual.widgets import Static

from evaltrail.presentation.literal import literal, one_line
from evaltrail.tui.base.guarded import Guarded

if TYPE_CHECKING:  # These are slow to import.
    from evaltrail.engine import FileStatus

_NAME_WIDTH = 18


class FileBadge(Guarded, Static):
    """A few words for the header, with the key that resolves the difference."""

    def on_mount(self) -> None:
        self.watch(self.app, "file_status", self._show)

    def _show(self, status: FileStatus | None) -> None:
        self.display = bool(text := self.describe(status) if status else None)
        self.update(text or "")

    def describe(self, status: FileStatus) -> Text | None:
        if status.problem:
            words, key, action = (
                f"✗ {_name(status.file)} {'is missing' if status.missing else 'has an error'}",
                "^l",
                "details",
            )
        elif status.has_changed:
            file = status.file if status.unapplied else status.changed_prompts[0]
            words, key, action = f"! {_name(file)} changed", "^l", "applies"
        elif status.has_edits:
            file = status.file if status.unsaved else status.unsaved_prompts[0]
            words, key, action = f"! edits not in {_name(file)}", "W", "saves"
        else:
            return None
        return Text.assemble(words, " · ", (key, "bold"), f" {action}")


class FileNotice(FileBadge):
    """Whole sentences for a form. The key that applies the file works in any form that has this widget."""

    class Applied(Message):
        """Posted after the file was applied, so that the form can read the suite again."""

    def describe(self, status: FileStatus) -> Text | None:
        if status.problem:
            return literal(f"✗ {status.problem} This run uses the suite as it is stored.")
        if status.unapplied:
            return literal(f"! {status.change_sentence} ^l applies that. Without it, this run ignores the change.")
        if status.changed_prompts:
            return literal(f"! {status.change_sentence} This run uses the new text.")
        return literal(f"! {status.edits_sentence}") if status.unsaved else None


def _name(path: str) -> str:
    return one_line(path.rpartition("/")[2], _NAME_WIDTH)
