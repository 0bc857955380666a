"""The scoring process's program. It applies built-in evaluators to each trial that it is sent."""

import sys
from dataclasses import replace
from multiprocessing.connection import Connection

from evaltrail.domain.scoring.scorer import Scorer


def _serve(connection: Connection) -> None:
    scorers: dict[tuple[str, str], Scorer] = {}
    while True:  # The loop ends when the process is killed or the connection closes.
        evaluators, target, scope = connection.recv()
        for evaluator in evaluators:
            # The checks of different cases share their ids.
            if not (known := scorers.get((evaluator.id, target))) or repr(known.evaluator) != repr(evaluator):
                scorers[evaluator.id, target] = Scorer(evaluator, target)
        connection.send([replace(scorers[each.id, target].evaluate(scope), inputs={}) for each in evaluators])


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
