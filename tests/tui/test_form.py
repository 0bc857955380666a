import threading

from evaltrail.domain.errors import within
from evaltrail.engine import Workspace
from evaltrail.tui.widgets.fields import ChecksField, ChoiceField, LinesField, TextField
from evaltrail.tui.widgets.form import Form
from support.tui import AWKWARD, AWKWARD_SHOWN, NARROW, open_tui


class NewSuite(Form):
    def __init__(self, extra=0):
        super().__init__("[/] New suite", "Create")
        self.extra, self.saved = extra, []

    def fields(self):
        yield TextField("name", "Name")
        yield ChecksField("targets", "Targets", ["[/]", "v2"], ["v2"])
        yield ChoiceField("kind", "Kind", ["list[int]", "chat"])
        yield LinesField("notes", "Notes", AWKWARD + "\r\n")
        yield from (TextField(f"extra{n}", f"Extra {n}") for n in range(self.extra))

    def save(self, values):
        self.saved.append((values, threading.current_thread()))
        with within(field="name"):
            return self.workspace.suites.create(values["name"])


async def test_a_refusal_shows_at_its_field_and_the_draft_is_kept(tmp_path):
    workspace = Workspace(tmp_path, search=False)
    workspace.suites.create("q")
    async with open_tui(workspace, NARROW) as tui:
        await tui.app.push_screen(form := NewSuite())
        await tui.sees("[/] New suite", "[ ] [/]", "[x] v2", "list[int]", AWKWARD_SHOWN)
        await tui.press("q", "tab", "space", "enter")
        await tui.sees("✗", "already")
        name = next(at for at, line in enumerate(tui.lines) if "Name" in line)
        assert "✗" in tui.lines[name + 1]
        await tui.press("end", "a", "ctrl+s")
        await tui.loses("New suite")
        await tui.sees(workspace.history.list()[0].summary)
    values, thread = form.saved[-1]
    assert values == {"name": "qa", "targets": ["[/]", "v2"], "kind": "list[int]", "notes": AWKWARD + "\r\n"}
    assert thread is not threading.main_thread()
    assert [suite.name for suite in workspace.suites.list()] == ["q", "qa"]


async def test_a_long_form_keeps_its_buttons_on_a_small_screen_and_escape_saves_nothing(tmp_path):
    async with open_tui(Workspace(tmp_path, search=False), NARROW) as tui:
        await tui.app.push_screen(form := NewSuite(extra=12))
        await tui.sees("Name", "Create ^s", "Cancel esc")
        await tui.press("x", "escape")
        await tui.loses("New suite")
    assert form.saved == []
