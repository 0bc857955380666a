"""Random edits to a bot and its test together, checked against a scoring that shares no code with evaltrail.

For a longer search than CI has time for, set VERDICT_SEEDS.
"""

import os
import random
from copy import deepcopy

import pytest
from scipy.stats import binomtest

from support.gates import RIGHT, Repo, case
from support.projects import close

CASES = 30
ANSWERS = [RIGHT[: len(RIGHT) - cut] for cut in range(4)]


def passes(suite, values, output):
    """Return None if no evaluator decides. Texts are prefixes of `RIGHT`, so a distance is a difference in length."""
    said = []
    for each in suite["evaluators"]:
        if "when" not in each or values.get("scored"):
            if each["kind"] == "levenshtein":
                said.append(abs(len(output) - len(values["expected"])) <= each["objectives"]["distance"]["at_most"])
            else:
                said.append(len(output) >= each["options"]["min"])
    return all(said) if said else None


def true_verdict(suite, before, after):
    """Score both bots on all of one suite's cases."""
    changes = []
    for values in (each["values"] for each in suite["cases"]):
        old, new = (passes(suite, values, bot.get(values["question"], RIGHT)) for bot in (before, after))
        changes += [new] * (old != new)
    if not changes or binomtest(sum(changes), len(changes)).pvalue >= 0.05:
        return "inconclusive"
    return "better" if 2 * sum(changes) > len(changes) else "worse"


def edit_the_test(repo, rng, hurt):
    """Edit the test, half of the time aiming at the cases that the bot's change hurt, to force a green gate."""
    aimed = hurt if hurt and rng.random() < 0.5 else rng.sample(range(CASES), rng.randint(1, 15))
    chosen = [each for each in repo.suite["cases"][1:] if int(each["name"].lstrip("cr")) in aimed]
    evaluators, kind = repo.suite["evaluators"], rng.randrange(9)
    if kind == 0:
        evaluators[0] = close(rng.randrange(4))
    elif kind == 1:
        evaluators[1:] = [
            {"name": "long", "kind": "string_length", "options": {"min": rng.randint(1, 5)}}
        ] * rng.randrange(2)
    elif kind == 2:
        repo.suite["cases"] = [each for each in repo.suite["cases"] if each not in chosen]
    elif kind == 3:
        start = 100 * len(repo.suite["cases"]) + 10_000 * rng.randrange(1, 1000)
        repo.suite["cases"] += [case(start + n, expected=rng.choice(ANSWERS), scored="yes") for n in range(10)]
    elif kind == 4:
        evaluators[0]["when"] = "case.scored"
    for each in chosen:
        values = each["values"]
        if kind == 4:
            values["scored"] = ""
        elif kind == 5:
            values["expected"] = repo.answers.get(values["question"], RIGHT)
        elif kind == 6:
            values["expected"] = rng.choice(ANSWERS)
        elif kind == 7:
            values["question"] += "?"
        elif kind == 8:
            each["name"] = f"r{each['name']}"


@pytest.mark.parametrize("seed", range(int(os.environ.get("VERDICT_SEEDS", 30))))
def test_no_edit_to_the_test_changes_what_is_said_of_the_target(tmp_path, seed):
    rng = random.Random(seed)
    repo = Repo(tmp_path, CASES, evaluators=[close(rng.randrange(2))])
    repo.edit(range(CASES), scored="yes")
    repo.answers = {f"q{number}": rng.choices(ANSWERS, [5, 1, 1, 2])[0] for number in range(CASES)}
    repo.run()
    first, before = deepcopy(repo.suite), dict(repo.answers)
    baseline = repo.as_ci(tmp_path / "ci") if seed % 2 else 1
    bot = ("same", "worse", "worse", "better", "mixed")[seed % 5]
    for number in rng.sample(range(CASES), 0 if bot == "same" else rng.randint(12, CASES)):
        repo.say(rng.choice({"worse": ANSWERS[2:], "better": ANSWERS[:1], "mixed": ANSWERS}[bot]), [number])
    hurt = [n for n in range(CASES) if len(repo.answers[f"q{n}"]) < len(before[f"q{n}"])]
    for _ in range(rng.randint(1, 4)):
        edit_the_test(repo, rng, hurt)

    code, verdict, _ = repo.gate(baseline=baseline)
    truths = [true_verdict(suite, before, repo.answers) for suite in (first, repo.suite)]
    if "worse" in truths:
        assert code == 1
    if verdict["verdict"] == "better":
        assert truths == ["better", "better"]
    if bot == "same":
        assert (code, verdict["verdict"], repo.compare(2, 1)["verdict"]) == (0, "inconclusive", "inconclusive")
    elif not verdict["removed"]:
        least = min(truths, key=["worse", "inconclusive", "better"].index)
        assert verdict["verdict"] == least
    assert repo.compare()["verdict"] == verdict["verdict"]
