"""A classification's figures equal scikit-learn's, and their intervals hold the true values."""

import math
import random
from collections import Counter

import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score, precision_recall_fscore_support

from evaltrail.domain.results.class_wording import notes
from evaltrail.domain.results.classification import classify
from evaltrail.domain.results.confusion import ConfusionMatrix, Predictions
from evaltrail.domain.scoring.predictions import Prediction


def of_cases(cases, labels=()):
    return classify(
        ConfusionMatrix(Predictions(Counter(tuple(Prediction(*each) for each in own) for own in cases)), labels)
    )


def of_pairs(pairs, labels=()):
    return of_cases([[pair] for pair in pairs], labels)


@pytest.mark.parametrize("seed", range(8))
def test_the_figures_equal_scikit_learns(seed):
    chance = random.Random(seed)
    usual = [f"c{number}" for number in range(chance.randint(1, 6))]
    pairs = [("never predicted", ""), (usual[0], "only predicted")]
    for expected in chance.choices(usual, k=chance.randint(3, 80)):
        pairs.append((expected, expected if chance.random() < 0.6 else chance.choice([*usual, "", "only predicted"])))
    found, (true, said) = of_pairs(pairs), map(list, zip(*pairs, strict=True))
    labels = sorted({*true, *said} - {""})

    assert sorted(found.classes) == labels
    assert found.accuracy == pytest.approx(accuracy_score(true, said))
    assert found.macro_f1 == pytest.approx(f1_score(true, said, labels=labels, average="macro", zero_division=0))
    by_class = precision_recall_fscore_support(true, said, labels=labels, zero_division=math.nan)
    for label, *wanted in zip(labels, *by_class, strict=True):
        own = found.classes[label]
        got = [own.precision, own.recall, own.f1, own.support]
        assert got == [None if math.isnan(each) else pytest.approx(each) for each in wanted]
    cells = [[found.confusion.get(row, {}).get(column, 0) for column in [*labels, ""]] for row in [*labels, ""]]
    assert cells == confusion_matrix(true, said, labels=[*labels, ""]).tolist()


@pytest.mark.parametrize(("right", "cases"), [(5, 5), (0, 5), (17, 20), (2400, 3000)])
def test_accuracys_interval_is_close_to_the_exact_binomial_one(right, cases):
    exact = binomtest(right, cases).proportion_ci()
    found = of_pairs([("a", "a")] * right + [("a", "b")] * (cases - right))
    assert found.accuracy_interval == pytest.approx(tuple(exact), abs=0.08 * (exact.high - exact.low))


def test_a_small_sample_without_mistakes_has_wide_intervals():
    found = of_pairs([("a", "a"), ("b", "b")] * 3)
    own = found.classes["a"]
    for low, high in found.accuracy_interval, found.macro_f1_interval, own.precision_interval, own.f1_interval:
        assert low < 0.75 and high == 1


def test_repeating_each_case_adds_no_certainty():
    pairs = [("a", "a")] * 12 + [("b", "b")] * 5 + [("b", "a")] * 3
    once, repeated = of_pairs(pairs), of_cases([[pair] * 10 for pair in pairs])
    assert (repeated.trials, repeated.classes["b"].support) == (200, 80)
    assert (repeated.accuracy_interval, repeated.macro_f1_interval) == (once.accuracy_interval, once.macro_f1_interval)


def test_macro_f1s_interval_holds_the_true_value_in_95_percent_of_samples():
    # Every class is as common as any other, and its mistakes are spread evenly, so each F1 is the chance to be right.
    chance, classes, held = random.Random(1), [str(number) for number in range(12)], 0
    for _ in range(80):
        drawn = chance.choices(classes, k=60)
        pairs = [
            (each, each if chance.random() < 0.8 else chance.choice([c for c in classes if c != each]))
            for each in drawn
        ]
        low, high = of_pairs(pairs).macro_f1_interval
        held += low <= 0.8 <= high
        assert high - low < 0.4
    assert held >= 74


def test_the_order_of_the_cases_changes_nothing():
    chance = random.Random(0)
    pairs = [(chance.choice("abAB"), chance.choice("abc")) for _ in range(700)]
    assert of_pairs(pairs) == of_pairs(pairs[::-1])


def test_classes_take_their_commonest_expected_spelling_and_numbers_sort_by_value():
    found = of_pairs([("Spam", "SPAM"), ("Spam", "SPAM"), ("spam", "SPAM"), ("10", "huh"), ("9", "9")])
    assert list(found.classes) == ["9", "10", "Spam", "huh"]


def test_a_listed_class_that_never_occurs_has_no_figures_and_leaves_macro_f1_alone():
    found = of_pairs([("b", "b")], labels=["z", "b"])
    assert (list(found.classes), found.classes["z"].f1, found.macro_f1) == (["z", "b"], None, 1)


def test_only_the_commonest_of_many_free_texts_are_classes():
    found = of_pairs([("a", "a")] * 10 + [("a", "zz")] * 2 + [("a", f"text {number}") for number in range(300)])
    assert (len(found.classes), list(found.classes)[1], found.unlisted) == (101, "zz", 201)
    assert (found.confusion["a"][""], found.accuracy) == (201, 10 / 312)
    assert any("301 different outputs" in note for note in notes(found))
