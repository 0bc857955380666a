"""Pairs of runs whose raw scores mislead. Each function makes one pair, and returns what every view must say."""

from typing import NamedTuple

from support.gates import Repo
from support.model_server import ModelServer, error
from support.projects import close


class Scenario(NamedTuple):
    repo: Repo
    gated: object
    """The result of the last run, which had a baseline."""
    verdict: str
    phrase: str
    """A phrase that must appear in the run's summary and in every comparison."""


def looser_threshold(folder):
    """Half of the 60 outputs get worse, but the threshold is loosened so much that the pass rate rises."""
    repo = Repo(folder, 60, evaluators=[close(1)])
    repo.say("righ", range(30))
    repo.say("rig", range(30, 60))
    repo.run()
    repo.say("ri", range(20))
    repo.say("r", range(20, 30))
    repo.suite["evaluators"] = [close(3)]
    return Scenario(repo, repo.run("--baseline", 1), "worse", "under the rules of")


def edited_expectation(folder):
    repo = Repo(folder, evaluators=[{"name": "says", "kind": "keywords", "inputs": {"keywords": "case.expected"}}])
    repo.say("I don't know", range(7))
    repo.run()
    repo.say("I don't know", range(14))
    repo.edit(range(14), expected="know")
    return Scenario(repo, repo.run("--baseline", 1), "worse", "7 regressed")


def deleted_regressions(folder):
    repo = Repo(folder)
    repo.run()
    repo.say("wrong", range(7))
    repo.drop(range(7))
    return Scenario(repo, repo.run("--baseline", 1), "inconclusive", "7 cases could not be checked")


def rerun_failures(folder):
    """Only the failed cases are rerun, and some pass by luck. The luck is in a data file, so no code changes."""
    repo = Repo(folder, 44)
    repo.returns = "RIGHT if int(question[1:]) % int(open('luck.txt').read()) == 0 else 'wrong'"
    repo.files["luck.txt"] = "2"
    repo.run()
    repo.files["luck.txt"] = "3"
    failures = [word for number in range(1, 44, 2) for word in ("--case", f"c{number}")]
    return Scenario(repo, repo.run("--baseline", 1, *failures), "inconclusive", "chosen by their earlier outcome")


def small_run_between(folder):
    repo = Repo(folder)
    repo.run()
    repo.run(*(word for number in range(14, 20) for word in ("--case", f"c{number}")))
    repo.say("wrong", range(9))
    return Scenario(repo, repo.run("--baseline", "latest"), "worse", "9 regressed")


def outage(folder):
    down = set()
    with ModelServer(
        lambda request: error(500, "busy", retry_after="0") if request.prompt in down else "right"
    ) as server:
        target = {"name": "bot", "kind": "chat", "options": {"connection": "c", "model": "m", "prompt": "{question}"}}
        repo = Repo(folder, 30, targets=[target], connections=[{"name": "c", "base_url": server.url}])
        repo.run()
        down |= {f"q{number}" for number in range(0, 30, 4)}
        return Scenario(repo, repo.run("--baseline", 1), "inconclusive", "run resume 2 --errors")


SCENARIOS = looser_threshold, edited_expectation, deleted_regressions, rerun_failures, small_run_between, outage
