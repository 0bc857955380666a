import pytest

from support.scoring import result, score


def forbid(keywords, output, **options):
    return result(score("keywords", output, keywords=keywords, require="none", **options))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cafe\u0301", "café"),
        ("30\u202fdays", "30 days"),
        ("30\u00a0days", "30 days"),
        ("I can’t", "I can't"),
        ("I can´t", "I can't"),
        ("wait…", "wait..."),
        ("\u2764\ufe0f", "\u2764"),
        ("I \u2764\ufe0f it", "I \u2764 it"),
        ("a “deal”", 'a "deal"'),
        ("e\u2011mail", "e-mail"),
        ("5–10", "5-10"),
        ("pass\u200bword", "pass\u00adword"),
    ],
)
def test_typography_and_unicode_forms_do_not_hide_a_keyword(one, other):
    assert forbid(one, f"So {other}.") == forbid(other, f"So {one}.") == "failed"
    assert forbid(one.upper(), other, case_sensitive=False) == "failed"


@pytest.mark.parametrize("character", ["’", "–", "—", "\u200b"])
def test_a_typographic_character_can_itself_be_forbidden(character):
    assert forbid(character, "it's a-b") == "passed"
    assert forbid(character, f"a{character}b") == "failed"


def test_an_accent_still_counts():
    assert forbid("cafe", "cafe\u0301") == forbid("café", "cafe") == "passed"


@pytest.mark.parametrize(
    "cell",
    [
        *("[red, blue]", "[red; blue]", "[red, bl...", "{red,blue}", "'red', 'blue'", "red\nblue", "red\n"),
        *("(red, blue)", "(red; green)", "[red blue]", 'c("red","blue")', r'"[\"red\", \"blue\"]"'),
        *('["red", null]', "['red', nan]", "[None]", "[['red', 'blue']]", '[{"word": "red"}]', "['']", "[ ]"),
    ],
)
def test_a_cell_that_resembles_a_list_is_not_one_forbidden_keyword(cell):
    assert forbid(cell, "red and blue") == "error"


@pytest.mark.parametrize("keyword", ["[1]", "[REDACTED]", "(3, 4)", "[[1, 2], [3, 4]]", "set()", "Sorry, no", "{a}"])
def test_a_citation_a_point_or_a_phrase_is_one_keyword(keyword):
    assert forbid(keyword, f"See {keyword}.") == "failed"
    assert forbid(keyword, "Sorry: 1, 2, 3 and 4") == "passed"


@pytest.mark.parametrize("cell", ["[404 500]", "array([404])", "[np.int64(404)]", "('x', 404)"])
def test_printed_numbers_are_keywords(cell):
    assert forbid(cell, "error 404") == "failed"


@pytest.mark.parametrize("output", [None, [], ["fine"], {}, {"answer": "fine"}])
def test_an_output_that_is_not_text_never_passes_by_lacking_a_keyword(output):
    assert forbid("red", output) == "unusable"


@pytest.mark.parametrize("output", ["30\ndays", "30  days", "30\tdays", "30 \r\n days"])
def test_a_space_between_words_matches_any_white_space(output):
    assert forbid("30 days", output) == "failed"


@pytest.mark.parametrize("keyword", ["30  days", "days ", "\ufe0f"])
def test_other_white_space_in_a_keyword_is_meant_as_it_is(keyword):
    assert forbid(keyword, "30 days\n") == "passed"


@pytest.mark.parametrize("keyword", ["[Your Name]", "(lat, lon)", "[red]", "red, blue"])
def test_words_in_brackets_can_be_forbidden_as_they_are(keyword):
    assert (forbid(keyword, f"See {keyword}"), forbid(keyword, "Your car is red")) == ("failed", "passed")


def test_brackets_inside_a_list_are_part_of_the_keyword():
    assert forbid(["(red, blue)"], "red and blue") == forbid('["[red blue]"]', "red and blue") == "passed"


@pytest.mark.parametrize(
    ("keyword", "output", "require", "outcome"),
    [
        ("[Doe, 2020]", "As shown [Doe, 2020].", "all", "passed"),
        ("[Doe, 2020]", "As Doe shows.", "all", "failed"),
        ("[Doe, 2020]", "As Doe showed in 2020.", "all", "error"),
        ("[Doe, 2020]", "As shown.", "none", "passed"),
        ("[red, 'blue']", "blue", "none", "error"),
        ("[0, 1)", "It lies in [0, 1).", "all", "passed"),
    ],
)
def test_words_in_square_brackets_err_only_if_a_list_would_give_another_verdict(keyword, output, require, outcome):
    assert result(score("keywords", output, keywords=keyword, require=require)) == outcome
