import pytest

from evaltrail.domain.suite.turns import read_turns


@pytest.mark.parametrize(
    "cell",
    [
        "[hi, there]",
        "[hi, {say: x, checks: [keywords: [y]]}]",
        "- hi\n- there",
        "- say: x\n  checks: [keywords: [y]]",
        'turns: ["hi", {"say": "x", "checks": []}]',
    ],
)
def test_a_cell_that_was_meant_as_turns_is_never_sent_as_one_message(cell):
    with pytest.raises(ValueError, match="looks like a list of turns, but is not JSON"):
        read_turns(cell)


def test_a_cell_may_hold_one_turn():
    assert read_turns('{"say": "x", "checks": ["safety"]}') == [("x", ["safety"])]
    for text in ("[urgent] Help me", "They say: no.", "I need:\n- a\n- b", '{"order": 7}', "- 5 is my balance"):
        assert read_turns(text) == [(text, None)]
