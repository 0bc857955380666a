import pytest

from evaltrail.domain.suite.case_groups import CaseGroups
from evaltrail.domain.suite.conditions import CaseField, bind_condition
from evaltrail.domain.suite.model import Column
from evaltrail.domain.text.jsontext import dumps

TEXTS = [
    "a",
    "A",
    " a",
    "a b",
    "",
    None,
    " ",
    "null",
    "(no value)",
    '"a"',
    "'a'",
    "=a",
    "<b>",
    "a\nb",
    "日本",
    "1",
    "01",
]
MIXED = [1, 1.0, {"$text": "1"}, {"$text": "1.0"}, True, "yes", 0, False, 2.5, 1e22, {"a": 1}, [1, True, "b"], [], None]
TIMES = ["2026-01-05T10:00:00Z", "2026-01-05T11:00:00+01:00", "2026-01-05T10:00:00", "2026-01-05", "soon", None]


def grouped(column, stored, name=None):
    groups = CaseGroups(CaseField.named(name or column.name, [column]))
    groups.add(range(len(stored)), [dumps([each, None]) for each in stored])
    return groups


@pytest.mark.parametrize(
    ("column", "name", "stored"),
    [
        (Column("c", "topic"), None, TEXTS),
        (Column("c", "a=b"), None, TEXTS),
        (Column("c", "a.b c"), None, TEXTS),
        (Column("c", "tags", "list[string]"), None, [["a", "b"], ["a", "a"], '["b"]', [], [""], None]),
        (Column("c", "level", "integer"), None, [1, "1", 2, -3, "", None, 2**70, 2**70 + 1, "high"]),
        (Column("c", "price", "float", "decimal-comma"), None, ["1,234", 1.234, "1.234", 1234, 2.5e-9]),
        (Column("c", "hard", "boolean"), None, [True, "yes", "no", 0, None]),
        (Column("c", "day", "date", "day-first"), None, ["03/04/2026", "2026-04-03", "2026-03-04", None]),
        (Column("c", "at", "timestamp"), None, TIMES),
        (Column("c", "any", "json"), None, MIXED),
        (Column("c", "meta", "json"), 'meta["x=y"].0', [{"x=y": [each]} for each in MIXED] + [{}, "text"]),
        (Column("c", "meta", "json"), "case.meta.*.k", [[{"k": "a"}, {"k": "b"}], [{"k": "a"}], []]),
    ],
)
def test_a_group_has_exactly_the_cases_that_its_condition_chooses(column, name, stored):
    groups = grouped(column, stored, name).groups().values()
    for group in groups:
        condition = bind_condition(group.where, [column])
        assert group.indexes == [index for index, each in enumerate(stored) if condition.holds({"c": each})], group
    assert {index for group in groups for index in group.indexes} == set(range(len(stored)))


def test_equal_values_in_other_spellings_are_one_group_with_a_typed_value():
    groups = grouped(Column("c", "level", "integer"), [1, "1", "1.0", " ", 2]).groups().values()
    assert [(group.value, group.indexes) for group in groups] == [(1, [0, 1, 2]), (2, [4]), (None, [3])]


@pytest.mark.parametrize(
    ("stored", "is_few"),
    [
        (["a", "b"] * 2, True),
        (["a", None] * 2, True),
        ([f"{number}" for number in range(100)] * 2, True),
        ([f"{number}" for number in range(101)] * 2, False),
        (["a"] * 9 + ["b", None], False),
        (["a", "b", "c"], False),
        (["a note", "another", None, None, None], False),
        (["a" * 101, "b"] * 2, False),
        ([{"a": 1}, {"a": 2}] * 2, False),
    ],
)
def test_a_column_has_few_values_if_they_are_short_and_shared(stored, is_few):
    assert grouped(Column("c", "c", "json"), stored).has_few_values is is_few
