import random
from contextlib import closing

import pytest

from evaltrail.domain.events.base import OperationStarted
from evaltrail.domain.events.runs import RunStarted, TrialExecuted, TrialScored
from evaltrail.domain.results.tally import FinishedTrial, Tally
from evaltrail.domain.scoring.evaluation import OUTCOMES
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import runs
from evaltrail.eventstore.verification import verify

IDS = ["same", "close", "group#1", "group#2"]


def started(cases, iterations):
    return RunStarted("run", 1, "suite", 0, "2026", ["bot"], cases, iterations, 1, 1.0)


def executed(place, iteration, attempt=1, *, erred=False, **more):
    stream = f"trial-{place}-{iteration}"
    return TrialExecuted(
        stream, "run", f"c{place}", f"{stream}-{attempt}", place, "bot", iteration, attempt, erred, **more
    )


def scored(trial, outcome, metrics, lapses=None):
    return TrialScored(trial.stream, "run", trial.case, trial.execution, outcome, metrics, lapses=lapses)


def append(log, batches):
    with log.writing():
        operation = log.begin(OperationStarted(f"operation-{log.head()[0]}", "run start", "tester", "2026"))
    for batch in batches:
        with log.writing():
            log.append(operation, batch)


def case_totals(tally):
    """Leave out the counts that fell to zero, which a tally keeps."""
    return (
        (tally.finished, tally.attempts, tally.target_errors, tally.user_errors, tally.must_pass_missed),
        {outcome: count for outcome, count in tally.outcomes.items() if count},
        {(id, lapse): count for id, own in tally.lapses.items() for lapse, count in own.items() if count},
        {(id, name): sums for id, own in tally.metrics.items() for name, sums in own.items() if sums.count},
    )


@pytest.mark.parametrize("iterations", [1, 5])
@pytest.mark.parametrize("seed", range(4))
def test_totals_are_those_of_each_trials_last_result_however_it_was_retried_and_batched(tmp_path, seed, iterations):
    draw, run = random.Random(seed), started(4, iterations)
    batches, latest, results = [[run]], {}, {}
    for _ in range(200):
        key = draw.randrange(4), draw.randint(1, iterations)
        if key not in latest or draw.random() < 0.3:
            attempt, erred = latest[key].attempt + 1 if key in latest else 1, draw.random() < 0.1
            more = {"must_pass": key[0] == 0, "user_erred": erred and draw.random() < 0.5}
            event = latest[key] = executed(*key, attempt, erred=erred, **more)
            results.pop(key, None)
        else:
            metrics = {id: {"m": draw.choice([True, False, 0.1, -7])} for id in draw.sample(IDS, draw.randrange(4))}
            lapses = {id: draw.choice(["error", "skipped", "unusable"]) for id in draw.sample(IDS, draw.randrange(2))}
            event = scored(trial := latest[key], draw.choice(OUTCOMES), metrics, lapses)
            results[key] = FinishedTrial(event.outcome, trial.erred, metrics, lapses, trial.user_erred)
        batches += [[]] * (draw.random() < 0.2)
        batches[-1].append(event)
    expected = Tally()
    for place in range(4):
        expected.count_case([result for key, result in results.items() if key[0] == place], must_pass=place == 0)
    with closing(Log(tmp_path / "log.db", create=True)) as log:
        append(log, batches)
        assert case_totals(runs.tallies(log, run)["bot"]) == case_totals(expected)
        assert verify(log).ok


def test_adding_an_iteration_reads_no_more_when_the_case_has_many(tmp_path):
    def steps_to_add(log, iteration):
        steps = []
        log.db.set_progress_handler(lambda: steps.append(1), 10)
        append(log, [trial(iteration)])
        log.db.set_progress_handler(None, 0)
        return len(steps)

    def trial(iteration):
        return [event := executed(0, iteration), scored(event, "passed", {"same": {"match": True}})]

    with closing(Log(tmp_path / "log.db", create=True)) as log:
        append(log, [[started(1, 500), *trial(1)]])
        early = steps_to_add(log, 2)
        append(log, [[event for iteration in range(3, 500) for event in trial(iteration)]])
        assert 0 < steps_to_add(log, 500) < 2 * early
