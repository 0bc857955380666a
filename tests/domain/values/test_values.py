from contextlib import suppress
from datetime import UTC, date, datetime
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaltrail.domain.errors import Refused
from evaltrail.domain.text.jsontext import dumps, loads, same
from evaltrail.domain.values.column_types import TYPES, as_entered, convert, parse_type
from evaltrail.domain.values.type_inference import final_type, infer_type, widen
from evaltrail.domain.values.typed import ModelRef, ObjectRef, ObjectSet, decode, encode
from support.scoring import JSON, texts_of

ORDER = ObjectRef("orders", 7, {"due": date(2026, 1, 5)})
TYPED = [date(2026, 1, 5), datetime(2026, 1, 5, 9, tzinfo=UTC), float("inf"), ORDER, ObjectSet("orders", (ORDER,))]


@given(JSON | st.sampled_from([*TYPED, ModelRef("m", {"n": 1}), 10**3999, " ", "7", ["", {"a": 1}]]))
def test_a_typed_value_comes_back_from_storage_in_its_inferred_type_and_as_json(value):
    for type in (final_type(infer_type(value)), "json"):
        assert convert(loads(dumps(as_entered(value, type))), type) == value


@given(st.lists(JSON))
def test_a_list_of_json_keeps_its_blank_texts(items):
    assert convert(["", *items], "list[json]") == ["", *items]


def test_a_map_that_only_resembles_a_tag_stays_a_map():
    for stored in ({"$date": "soon"}, {"$date": "2026-01-05", "b": 1}, {"$object": "orders"}):
        assert decode(stored) == stored


@pytest.mark.parametrize(
    "value", [object(), 10**5000, reduce(lambda inner, _: [inner], range(200), [])], ids=["type", "digits", "depth"]
)
def test_what_the_log_cannot_hold_is_refused(value):
    with pytest.raises(Refused):
        encode(value)


def test_lone_surrogates_are_replaced_and_true_is_not_one():
    assert encode({"\ud800": "a\udfff"}) == {"\ufffd": "a\ufffd"}
    assert not same([True], [1])


@pytest.mark.parametrize(
    ("stored", "type", "value"),
    [
        ("00420", "string", "00420"),
        (7, "string", "7"),
        (" Yes ", "boolean", True),
        ("9007199254740993", "integer", 9007199254740993),
        (7.0, "integer", 7),
        ("1e3", "float", 1000),
        (" ", "integer", None),
        (" ", "json", None),
        ("2026-01-05T00:00:00", "date", date(2026, 1, 5)),
        ('["Oslo is cold.", "Rome, too."]', "list[string]", ["Oslo is cold.", "Rome, too."]),
        ('{"ok":true}', "json", {"ok": True}),
        ("small", "model", ModelRef("small")),
    ],
)
def test_a_value_is_converted_on_read(stored, type, value):
    assert convert(stored, type) == value


@pytest.mark.parametrize(
    ("stored", "type"),
    [("3.5", "integer"), (True, "integer"), ("nan", "float"), ("13/13/2025", "date"), ("a, b", "list[string]")],
)
def test_a_value_of_another_type_is_refused_with_a_hint(stored, type):
    with pytest.raises(Refused, match=r"is not a valid .* Write"):
        convert(stored, type)


def test_a_format_settles_a_dates_order():
    assert convert("03/04/2025", "date", "%d/%m/%Y") == date(2025, 4, 3)


def test_types_have_one_spelling_and_widen_to_hold_both():
    assert parse_type("List[ Date ]") == "list[date]"
    assert [widen("integer", other) for other in ("float", "string", None)] == ["float", "json", "integer"]
    with pytest.raises(Refused, match="Did you mean 'integer'"):
        parse_type("intger")


@given(JSON | texts_of("[", "]", "{", "}", "1", "e999", ".", '"', ",", '"$objects":"a"', '"keys":', "2026-01-05", "T"))
def test_any_stored_value_converts_to_one_that_can_be_stored_or_is_refused(value):
    for type in TYPES:
        with suppress(Refused):
            stored = encode(convert(encode(value), type, "%d%"))
            assert loads(dumps(stored)) == stored
