import random
from collections import Counter

import pytest
from scipy.stats import hypergeom

from evaltrail.domain.results.verdicts import RuleSetComparison
from evaltrail.domain.stats.paired import count_verdict
from evaltrail.domain.stats.selection import CaseSelection, Counts


def test_no_score_of_an_unknown_result_could_overturn_a_verdict_or_a_gate_that_passed():
    rng, seen = random.Random(0), Counter()
    for _ in range(400):
        weights = [[rng.random() ** 2, rng.random() ** 2, rng.random() / 8] for _ in range(2)]
        cases = [[rng.choices(["passed", "failed", "unknown"], own)[0] for own in weights] for _ in range(30)]
        removed = rng.choice([0, 0, 4])
        found = RuleSetComparison(Counter(((old,), (new,)) for old, new in cases), removed)
        seen[found.rates.verdict, found.worse_at_worst] += 1
        for lean in (0, 0.5, 1):
            known = [
                tuple(each == "passed" if each != "unknown" else rng.random() < odds for each, odds in sides)
                for sides in (zip(case, (lean, 1 - lean), strict=True) for case in cases)
            ]
            lost = removed * (lean == 1)
            truth = count_verdict(known.count((True, False)) + lost, known.count((False, True)))
            assert found.rates.verdict in (truth, "inconclusive")
            assert found.worse_at_worst or truth != "worse"
    assert len(seen) == 4


@pytest.mark.parametrize("passed", range(1, 12))
def test_named_cases_are_biased_where_fisher_s_test_finds_too_few_passes(passed):
    kept, left_out = Counts(passed, 15 - passed), Counts(30 - passed, 5 + passed)
    selection = CaseSelection(kept, left_out, Counts(), named=True, later_is_first=False)
    assert selection.biases("inconclusive", 0, 0) == (hypergeom.cdf(passed, 50, 30, 15) < 0.01)


@pytest.mark.parametrize(
    ("choice", "most"), [("at random", 0.05), ("failures", 0), ("passes", 0), ("mostly failures", 0)]
)
@pytest.mark.parametrize("named", [True, False])
def test_a_coin_gets_no_verdict_however_its_cases_are_chosen(choice, most, named):
    rng, verdicts, refusals = random.Random(1), 0, 0
    for _ in range(300):
        first = [rng.random() < 0.5 for _ in range(60)]
        odds = {"at random": (0.5, 0.5), "failures": (1, 0), "passes": (0, 1), "mostly failures": (1, 0.2)}[choice]
        chosen = [rng.random() < odds[passed] for passed in first]
        kept, missing = (
            [passed for passed, it in zip(first, chosen, strict=True) if it == wanted] for wanted in (1, 0)
        )
        changes = Counter((passed, rng.random() < 0.5) for passed in kept)
        counts = changes[True, False], changes[False, True]
        sides = [Counts(sum(each), len(each) - sum(each)) for each in (kept, missing)]
        biased = CaseSelection(*sides, Counts(), named, later_is_first=False).biases(count_verdict(*counts), *counts)
        verdicts += count_verdict(*counts) != "inconclusive" and not biased
        refusals += biased
    assert verdicts <= 300 * most
    assert choice != "at random" or refusals <= 300 * 0.02
