import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from support.manual import ROOT
from support.scoring import result, score

VARIANTS = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
WORDS = ["the", "The", "cat", "cats", "running", "runs", "dying", "a_b", "it's", "42", "3.5", "\n", "\n", "!"]
ASCII = st.lists(st.sampled_from(WORDS) | st.text(st.characters(codec="ascii"), max_size=3), max_size=16).map(" ".join)


@pytest.mark.parametrize(
    ("output", "expected", "outcome"),
    [
        ("Total: 48", "8", "failed"),
        ("3", "-3", "failed"),
        ("It is −3.", -3, "passed"),
        ("a loss of -$1,200.50", "-1200.5", "passed"),
        ("答案是-3", -3, "passed"),
        ("16-3", 3, "passed"),
        ("- 3", 3, "passed"),
        ("1,2,3", 3, "passed"),
        ("1,2345", 2345, "passed"),
        ("about .5", 0.5, "passed"),
        ("so...5", 5, "passed"),
        ("1.5e3", 1500, "passed"),
        ("１２", 12, "passed"),
        (18.0, "9 * 2\nA: 18", "passed"),
        ("9007199254740993", "9007199254740992", "failed"),
        ("no idea", 1, "unusable"),
        (True, 1, "unusable"),
        ("1", "none", "error"),
    ],
)
def test_last_numbers_compare_by_value(output, expected, outcome):
    assert result(score("last_number", output, expected=expected)) == outcome


def test_a_tolerance_is_inclusive_and_free_of_rounding():
    assert score("last_number", "1.1", expected=1, tolerance=0.1).outcome == "passed"
    assert score("last_number", "1.11", expected=1, tolerance=0.1).outcome == "failed"


@pytest.mark.parametrize(
    ("parameters", "outcome", "note"),
    [
        ({"keywords": ["Oslo", "cold"]}, "passed", None),
        ({"keywords": '["Oslo", "warm"]'}, "failed", 'missing ["warm"]'),
        ({"keywords": ["Oslo", "warm"], "require": "any"}, "passed", None),
        ({"keywords": "oslo", "require": "any"}, "failed", 'missing ["oslo"]'),
        ({"keywords": "oslo", "case_sensitive": False}, "passed", None),
        ({"keywords": ["cold", "warm"], "require": "none"}, "failed", 'found ["cold"]'),
        ({"keywords": ["warm"], "require": "none"}, "passed", None),
        *(({"keywords": empty}, "error", None) for empty in ([], "[]", "", [""], ["Oslo", " "], None)),
    ],
)
def test_keywords_note_what_decided_and_are_never_empty(parameters, outcome, note):
    evaluation = score("keywords", "Oslo is cold.", **parameters)
    assert (evaluation.outcome, evaluation.notes.get("reason")) == (outcome, note)


@pytest.mark.parametrize("keywords", [30, 30.0, 2.5, 1e-7, [30, "days"], "[30, 2.5]", '["days", 30]', "[1]"])
def test_a_number_among_keywords_is_sought_as_its_digits(keywords):
    assert score("keywords", "In 30 days, at 2.5 or 0.0000001 [1]", keywords=keywords).outcome == "passed"
    assert score("keywords", "In 3 days, at 1", keywords=keywords).outcome == "failed"


def test_a_number_is_no_text_elsewhere_and_a_boolean_no_keyword():
    assert score("string_match", "30", expected=30).error.endswith("Retype the column as string.")
    assert score("keywords", "True true 1", keywords=True).outcome == "error"


def test_a_pattern_matches_anywhere_unless_it_is_full():
    assert score("regex_match", "id 42", pattern=r"\d+").outcome == "passed"
    assert score("regex_match", "id 42", pattern=r"\d+", full=True).outcome == "failed"


def test_a_pattern_that_runs_away_is_an_error():
    assert "took more than 1 s" in score("regex_match", "a" * 60 + "!", pattern="^(a|aa)+$").error


def test_levenshtein_gives_a_distance_and_a_similarity():
    assert score("levenshtein", "kitten", expected="sitting").metrics == {"distance": 3, "similarity": 4 / 7}
    assert score("levenshtein", "", expected="").metrics == {"distance": 0, "similarity": 1}


def test_texts_too_long_to_align_are_an_error():
    assert "too long" in score("levenshtein", "a" * 200_000, expected="b" * 200_000).error
    assert "too long" in score("rouge", "a " * 6000, expected="b " * 6000, variant="rougeLsum").error


@pytest.mark.parametrize("stem", [False, True])
@pytest.mark.parametrize("variant", VARIANTS)
@given(ASCII, st.lists(ASCII.filter(str.strip), min_size=1, max_size=2))
def test_rouge_equals_rouge_score_on_ascii(variant, stem, output, references):
    theirs = RougeScorer([variant], use_stemmer=stem).score_multi(references, output)[variant]
    ours = score("rouge", output, expected=references, variant=variant, stem=stem).metrics
    assert tuple(ours.values()) == tuple(theirs)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("text", ["今天下雨了", "雨が降る", "비가 온다", "идёт дождь", "ฝนตก", "बारिश हो रही है"])
def test_rouge_of_a_text_against_itself_is_one_in_every_script(variant, text):
    assert score("rouge", text, expected=text, variant=variant).metrics["f_measure"] == 1


@pytest.mark.parametrize(
    ("output", "expected", "recall"),
    [
        ("今天下雪了。", "今天下雨了", 0.8),
        ("GPT很好", "gpt 不好", 2 / 3),
        ("ИДЁТ снег", "идёт дождь", 0.5),
        ("cafe\u0301", "café", 1),
        ("cafè", "café", 0),
        ("बारिश", "बारिश होगी", 0.5),
    ],
)
def test_rouge_counts_words_or_characters_as_the_script_needs(output, expected, recall):
    assert score("rouge", output, expected=expected, variant="rouge1").metrics["recall"] == recall


def test_an_empty_reference_is_an_error_and_an_empty_output_a_zero():
    assert score("rouge", "rain", expected=" ").outcome == "error"
    assert score("rouge", "", expected="rain").metrics["f_measure"] == 0


def test_lines_without_words_do_not_slow_rouge_lsum_down():
    text = "!\n" * 100_000 + "rain"
    assert score("rouge", text, expected=text, variant="rougeLsum").metrics["f_measure"] == 1


def test_rouge_prints_nothing_leaves_logging_alone_and_needs_no_nltk_data(tmp_path):
    code = f"""
import logging, sys
sys.path.append({str(ROOT / "tests")!r})
from support.scoring import score
for variant in {VARIANTS}:
    assert score("rouge", "Cats ran.\\\\nOK", expected="cat", variant=variant, stem=True).error is None
assert "rouge_score.rouge_scorer" in sys.modules
assert (logging.root.handlers, logging.root.level, logging.getLoggerClass()) == ([], logging.WARNING, logging.Logger)
"""
    environment = os.environ | {"HOME": str(tmp_path), "NLTK_DATA": str(tmp_path)}
    done = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())
