"""A miss that a reader can't see in the quoted values is spelled out."""

import pytest

from support.scoring import score

NARROW = "U+202F (narrow no-break space)"


def test_string_matches_ignore_how_an_accent_is_encoded():
    assert score("string_match", "cafe\u0301", expected="café").outcome == "passed"
    assert score("string_match", "CAFÉ", expected=["x", "cafe\u0301"], case_sensitive=False).outcome == "passed"
    assert score("string_array_match", ["cafe\u0301"], expected=["café"]).outcome == "passed"


@pytest.mark.parametrize(
    ("kind", "output", "parameters", "shown"),
    [
        ("exact_match", "cafe\u0301", {"expected": "café"}, "and U+0301 (combining acute accent)"),
        ("exact_match", {"in": "30\u202fdays"}, {"expected": {"in": "30 days"}}, NARROW),
        ("exact_match", "P\u0430ris", {"expected": "Paris"}, "U+0430 (cyrillic small letter a)"),
        ("string_match", "30\u202fdays", {"expected": "30 days"}, f'after "30", expected U+0020 (space), got {NARROW}'),
        ("string_match", "30\u202fdays", {"expected": ["a month", "30 days"]}, NARROW),
        ("string_match", "yes\u200b", {"expected": "yes"}, "expected nothing, got U+200B (zero width space)"),
        ("string_match", "I can’t", {"expected": "I can't"}, "U+2019 (right single quotation mark)"),
        ("string_match", "a" * 99 + "b", {"expected": "a" * 99 + "c"}, 'a", expected "c", got "b"'),
        ("string_array_match", ["30\u202fdays"], {"expected": ["30 days"]}, NARROW),
        ("regex_match", "30\u202fdays", {"pattern": r"\d+ days"}, f"only because of {NARROW}"),
        ("regex_match", "30 days", {"pattern": "30\u202fdays"}, NARROW),
        ("regex_match", "cafe\u0301", {"pattern": "café"}, "U+0301 (combining acute accent)"),
        ("string_length", "cafe\u0301", {"max": 4}, "it counts U+0301 (combining acute accent)"),
    ],
)
def test_a_strict_kind_names_the_character_that_differs(kind, output, parameters, shown):
    evaluation = score(kind, output, **parameters)
    assert evaluation.outcome == "failed"
    assert evaluation.notes["reason"].endswith(shown)


@pytest.mark.parametrize(("output", "expected"), [("Oslo", "Rome"), ("東京", "京都"), ("Tromsø", "Bodø"), ("7", 7)])
def test_a_plain_difference_needs_no_more_words(output, expected):
    assert ";" not in score("exact_match", output, expected=expected).notes["reason"]
