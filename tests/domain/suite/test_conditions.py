from datetime import date, datetime, timedelta, timezone

import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.stats.sampling import sample
from evaltrail.domain.suite.conditions import bind_condition, parse_condition
from evaltrail.domain.suite.model import Column

OSLO = timezone(timedelta(hours=1))
COLUMNS = [
    Column("1", "level", "integer"),
    Column("2", "meta", "json"),
    Column("3", "meta.lang"),
    Column("4", "due", "date", "day-first"),
    Column("5", "tags", "list[string]"),
]


@pytest.mark.parametrize(
    ("text", "meeting", "others"),
    [
        ("x=billing", ["billing", ["a", "billing"]], ["Billing", "billing2", None, [], ["a"]]),
        (" x == billing ", ["billing"], [" billing"]),
        ("x!=billing", ["a", None, [], ["a"]], ["billing", ["a", "billing"]]),
        ("x<>a=b", ["a"], ["a=b"]),
        ('x=" a"', [" a"], ["a"]),
        ("x='<5'", ["<5"], [4]),
        ("x=", [None, "", []], [0, False, "a"]),
        ("x!=", [0, False, "a"], [None, "", []]),
        ("x=7", [7, 7.0, "7"], ["007", "7.0", 8, True]),
        ("x=9007199254740993", [9007199254740993], [9007199254740992]),
        ("x=0.1", [0.1], [0]),
        ("x=TRUE", [True, "TRUE", "True"], [False, 1, "false"]),
        ("x>=3", [3, 10, 3.5, "10", [1, 4]], [2, "2", None, "", [1, 2]]),
        ("x<m", ["apple"], ["pear"]),
        ("x=2026-01-05", [date(2026, 1, 5), datetime(2026, 1, 5, 23)], [date(2026, 1, 6)]),
        ("x<=5 Jan 2026", [datetime(2026, 1, 5, 23), "2026-01-05T23:00:00Z"], ["2026-01-06"]),
        ("x>2026-01-05T09:00:00Z", [datetime(2026, 1, 5, 9, 30)], [datetime(2026, 1, 5, 9, 30, tzinfo=OSLO)]),
    ],
)
def test_a_condition_compares_by_the_type_of_the_value(text, meeting, others):
    condition = parse_condition(text)
    assert [value for value in [*meeting, *others] if condition.holds(value)] == meeting
    assert parse_condition(str(condition)) == condition


@pytest.mark.parametrize(("text", "value"), [("x>3", "many"), ("x>3", True), ("x>a", 3), ("x<2026-01-05", "soon")])
def test_a_value_that_can_not_be_compared_is_an_error_and_no_mismatch(text, value):
    with pytest.raises(Refused, match="can't be compared"):
        parse_condition(text).holds(value)


@pytest.mark.parametrize("text", ["level", "=3", "level=>3", "level=<3", "level>", "level===3", ""])
def test_a_malformed_condition_is_refused_with_the_right_form(text):
    with pytest.raises(Refused, match="COLUMN=VALUE"):
        parse_condition(text)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("case.level>2", {"1": "3"}),
        ("meta.user.plan=pro", {"2": '{"user": {"plan": "pro"}}'}),
        ("meta.docs.*.id=2", {"2": {"docs": [{"id": 1}, {"id": 2}]}}),
        ('meta["a=b"]=1', {"2": {"a=b": 1}}),
        ("meta.lang=de", {"2": {"lang": "en"}, "3": "de"}),
        ("due=03/04/2026", {"4": "2026-04-03"}),
        ("tags=b", {"5": "['a', 'b']"}),
    ],
)
def test_a_condition_reads_a_column_or_a_path_into_one(text, values):
    condition = bind_condition(text, COLUMNS)
    assert (condition.holds(values), condition.holds({})) == (True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [("Level=3", "Did you mean 'level'"), ("level!=high", "not a valid"), ("level.x=1", "nothing inside")],
)
def test_a_condition_that_no_case_could_meet_is_refused(text, message):
    with pytest.raises(Refused, match=message):
        bind_condition(text, COLUMNS)


def test_a_sample_depends_on_its_seed_and_not_on_the_order_of_the_items():
    drawn = sample(range(100), 10, 1)
    assert drawn == sample(reversed(range(100)), 10, 1) == sample(range(100), 20, 1)[:10] != sample(range(100), 10, 2)
    assert len(set(drawn) - set(sample(range(101), 10, 1))) <= 1
