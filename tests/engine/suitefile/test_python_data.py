"""A suite that is given as Python data is applied as a suite file is."""

import math
from datetime import date, datetime

import pytest

from evaltrail import Conflict, Refused, Workspace
from evaltrail.engine.editing.editor import editing
from evaltrail.engine.project.project import Project
from evaltrail.engine.suitefile.planning import plan_data


def apply(folder, cases, **options):
    project = Project(folder)
    data = {"name": "s", "cases": [{"name": name, "values": values} for name, values in cases.items()]}
    with plan_data(project, data, shown="the script", **options) as plan, editing(project, "apply", None) as editor:
        plan.apply(editor)
    return editor.result


def values_in(folder):
    return {case.name: case.values for case in Workspace(folder).cases.list("s")}


def test_values_come_back_with_their_own_types(tmp_path):
    columns = {
        "code": ["007", "1.50"],
        "number": [1, 2.5],
        "mixed": ["7", 7],
        "blank": ["", True],
        "when": [date(2026, 3, 4), datetime(2026, 3, 4, 5)],
        "items": [[1, 2.5], []],
        "texts": [["1", ""], []],
        "nested": [{"on": date(2026, 1, 1)}, "null"],
        "limit": [math.inf, 0.5],
    }
    cases = {f"c{at}": {name: values[at] for name, values in columns.items()} for at in (0, 1)}
    apply(tmp_path, cases)
    assert repr(values_in(tmp_path)) == repr(cases)
    assert not apply(tmp_path, cases).changed


def test_a_value_that_cannot_be_stored_is_refused_with_its_place(tmp_path):
    with pytest.raises(Refused, match="""Case "a", column 'x': It holds a value of type object"""):
        apply(tmp_path, {"a": {"x": [object()]}})
    assert not (tmp_path / ".evaltrail").exists()


def test_unlisted_cases_go_unless_they_are_kept(tmp_path):
    apply(tmp_path, {"a": {"x": "7", "only": 1}, "b": {"x": "8"}, "c": {"x": "9"}})
    edit = apply(tmp_path, {"b": {"x": 8}}, keep=lambda name: name == "a")
    assert edit.removed == 1
    assert values_in(tmp_path) == {"a": {"x": "7", "only": 1}, "b": {"x": 8}}
    assert not apply(tmp_path, {"b": {"x": 8}}, keep=lambda name: True).changed
    assert apply(tmp_path, {"b": {"x": 8}}).removed == 1


def test_an_edit_made_elsewhere_is_kept_unless_both_changed_the_same_value(tmp_path):
    apply(tmp_path, {"a": {"x": "one", "y": "one"}})
    Workspace(tmp_path).cases.edit("s", "a", {"x": "edited"})
    edit = apply(tmp_path, {"a": {"x": "one", "y": "two"}})
    assert values_in(tmp_path) == {"a": {"x": "edited", "y": "two"}}
    assert "Kept what was changed outside the script" in edit.warnings[0]
    with pytest.raises(Conflict, match=r"(?s)code:  \"three\".*Force it"):
        apply(tmp_path, {"a": {"x": "three", "y": "two"}}, force_hint="Force it.")
    apply(tmp_path, {"a": {"x": "three", "y": "two"}}, force=True)
    assert values_in(tmp_path)["a"]["x"] == "three"
