import pytest

from support.scoring import result, score


@pytest.mark.parametrize(
    ("output", "parameters", "outcome"),
    [
        ("Yes, it is.", {"expected": "Yes"}, "passed"),
        ("Well, Yes", {"expected": "Yes"}, "failed"),
        ("yes", {"expected": "Yes"}, "failed"),
        ("yes", {"expected": "Yes", "case_sensitive": False}, "passed"),
        ("\n Yes", {"expected": "Yes"}, "failed"),
        ("\n Yes", {"expected": "Yes", "trim": True}, "passed"),
        ("Nothing", {"expected": "No ", "trim": True}, "failed"),
        ("No.", {"expected": ["Yes", "No"]}, "passed"),
        ("No.", {"expected": "['Yes', 'No']"}, "passed"),
        ('["a", "b"]', {"expected": '["a",'}, "passed"),
        ("{}", {"expected": "["}, "failed"),
        ("[1] says so", {"expected": "[1]"}, "passed"),
        ("[INFO] ok", {"expected": "[INFO]"}, "passed"),
        ("I know", {"expected": "[INFO]"}, "failed"),
        ("cafe\u0301 noir", {"expected": "café"}, "passed"),
        ("cafe\u0301 noir", {"expected": "cafe"}, "failed"),
        ({"a": 1}, {"expected": "{"}, "unusable"),
        *(("Yes", {"expected": empty}, "error") for empty in ("", " ", [], "[]", ["Yes", ""], '["a", ""]', None)),
    ],
)
def test_the_output_must_start_with_one_of_the_texts(output, parameters, outcome):
    assert result(score("starts_with", output, **parameters)) == outcome


def test_the_reason_shows_a_difference_that_cant_be_seen():
    reason = score("starts_with", "I can’t help", expected="I can't").notes["reason"]
    assert reason.startswith('expected it to start with "I can\'t", got "I can’t help"')
    assert "U+2019" in reason
