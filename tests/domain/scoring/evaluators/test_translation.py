import sys

import pytest
from sacrebleu import sentence_bleu, sentence_chrf
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_re import TokenizerRegexp

from evaltrail.domain.errors import Refused
from support.cli import cli
from support.scoring import result, score, scorer

PAIRS = [
    ("The cat sat on the mat.", ["The cat is on the mat."]),
    ("the Cat, it sat on a mat", ["A dog sat on a mat", "The cat, it slept."]),
    ("Größe: 3,5 m – „gut“", ["Größe 3,5 m, gut"]),
    ("Hi", ["Hi there"]),
    ("", ["nothing"]),
]
CHINESE = "今天天气很好", "今天天气不错"


def measured(kind, output, expected, **options):
    return score(kind, output, expected=expected, **options).metrics["score"]


@pytest.mark.parametrize(("output", "references"), PAIRS)
def test_the_scores_are_those_of_sacrebleu_over_100(output, references):
    for kind, options, theirs in [
        ("bleu", {}, sentence_bleu(output, references)),
        ("bleu", {"case_sensitive": False}, sentence_bleu(output, references, lowercase=True)),
        ("chrf", {}, sentence_chrf(output, references)),
        ("chrf", {"words": True}, sentence_chrf(output, references, word_order=2)),
        *(
            ("bleu", {"tokenizer": name}, sentence_bleu(output, references, tokenize=name))
            for name in ("13a", "intl", "zh", "char", "none")
        ),
    ]:
        assert measured(kind, output, references, **options) == pytest.approx(theirs.score / 100, abs=1e-11)


@pytest.mark.parametrize("kind", ["bleu", "chrf"])
@pytest.mark.parametrize("text", ["a", "a b", "a b c", "one two three four five", "今日は晴れです。"])
def test_equal_texts_score_exactly_1(kind, text):
    assert measured(kind, text, text) == 1


def test_bleu_compares_scripts_without_spaces_by_character():
    output, reference = CHINESE
    assert measured("bleu", *CHINESE, tokenizer="13a") == 0
    assert measured("bleu", *CHINESE) == pytest.approx(sentence_bleu(output, [reference], tokenize="zh").score / 100)
    by_character = sentence_bleu("きょうは晴れです", ["きょうは雨です"], tokenize="char").score / 100
    assert measured("bleu", "きょうは晴れです", "きょうは雨です") == pytest.approx(by_character)


def test_scored_texts_are_not_kept_in_memory():
    measured("bleu", "a b", "a c")
    assert Tokenizer13a.__call__.cache_info().currsize == TokenizerRegexp.__call__.cache_info().currsize == 0


def test_a_tokenizer_that_downloads_and_a_threshold_in_percent_are_refused():
    with pytest.raises(Refused, match="tokenizer"):
        scorer("bleu", options={"expected": "a", "tokenizer": "flores200"})
    with pytest.raises(Refused, match="outside the range"):
        scorer("chrf", options={"expected": "a"}, objectives={"score": {"at_least": 40}})


def test_a_blank_reference_and_a_huge_text_are_errors():
    assert result(score("bleu", "a", expected=" ")) == "error"
    assert "too long" in score("chrf", "a" * 1_000_001, expected="a").error


def test_without_the_extra_a_run_is_refused_before_it_starts(tmp_path, monkeypatch):
    (file := tmp_path / "suite.yaml").write_text(
        "name: translation\ncases: [{name: one, values: {said: a cat}}]\n"
        "targets: [{name: old, kind: recorded, inputs: {output: case.said}}]\n"
        "evaluators: [{name: near, kind: bleu, options: {expected: a cat}}]\n"
    )
    assert cli(tmp_path, "apply", file).code == 0
    monkeypatch.setitem(sys.modules, "sacrebleu", None)
    refused = cli(tmp_path, "run", "start", "translation")
    assert refused.code == 2
    assert "needs the extra 'bleu'" in " ".join(refused.err.split())
    assert "sacrebleu" in refused.err
    assert cli(tmp_path, "run", "list", "--json").json == []


def test_without_the_extra_a_comparison_that_needs_new_scores_is_unchecked(tmp_path, monkeypatch):
    for said, expected in [("a black cat", "a black cat"), ("a black cat sat", "a black cat sat")]:
        (file := tmp_path / "suite.yaml").write_text(
            f"name: translation\ncases: [{{name: one, values: {{said: {said}}}}}]\n"
            "targets: [{name: old, kind: recorded, inputs: {output: case.said}}]\n"
            f"evaluators: [{{name: near, kind: chrf, options: {{expected: {expected}}},\n"
            "  objectives: {score: {at_least: 0.5}}}]\n"
        )
        assert cli(tmp_path, "run", "start", file).code == 0
    assert cli(tmp_path, "run", "compare", 1, 2, "--json").json[0]["unchecked"] == 0
    monkeypatch.setitem(sys.modules, "sacrebleu", None)
    assert cli(tmp_path, "run", "compare", 1, 2, "--json").json[0]["unchecked"] == 1
