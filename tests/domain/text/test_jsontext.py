import json
from hashlib import sha256

import pytest

from evaltrail.domain.text.jsontext import digest, same

AWKWARD = "".join(map(chr, range(0x250))) + "\u2028\uffff😀"


@pytest.mark.parametrize("value", [{}, {"b": AWKWARD, "a": "", AWKWARD: "c"}, {"b": 1e-7, "a": "text"}, ["a", 1e21]])
def test_a_digest_is_that_of_the_canonical_json_whatever_the_value_holds(value):
    text = json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
    assert digest(value) == sha256(text.encode()).hexdigest()[:32]


@pytest.mark.parametrize(("first", "second"), [(1, True), (1, 1.0), (0.0, -0.0), ([0], [False])])
def test_values_that_only_python_takes_for_equal_differ_at_any_depth(first, second):
    assert not same(first, second)
    assert not same({"a": "text", "b": {"c": first}}, {"a": "text", "b": {"c": second}})
    assert same({"a": "text", "b": {"c": first}}, {"b": {"c": first}, "a": "text"})
