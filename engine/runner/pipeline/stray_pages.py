"""Turns the web pages that a target sent in place of its usual data, such as a sign-in page, into errors.

A page alone looks like the answer of a service that always sends HTML. It is therefore scored like any output, and
replaced once the run's calls are over, so that the order of the replies makes no difference.
"""

from collections.abc import Iterator, Sequence

from evaltrail.domain.events.runs import RunStarted, TrialEvent, TrialExecuted, TrialScored
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import reusable

_HINT = "Check that the request is signed in. If pages are answers too, add the header `Accept: text/html`."


def page_errors(log: Log, run: RunStarted, pipelines: Sequence[TargetPipeline]) -> Iterator[list[TrialEvent]]:
    """Yield batches of events that record a further attempt, which is an error, for each trial with a stray page."""
    for pipeline in pipelines:
        if pipeline.recipe and pipeline.has_reply_forms:
            pages = reusable.page_positions(log, run, pipeline.target.id)
            if pages and reusable.has_sent_data(log, run.suite, pipeline.recipe):
                for positions in chunks(pages):
                    yield [event for at in positions for event in _as_error(reusable.execution_at(log, at)[0])]


def _as_error(page: TrialExecuted) -> tuple[TrialExecuted, TrialScored]:
    start = quoted(" ".join(str(page.output).split()), 200)
    erred = TrialExecuted(
        page.stream,
        page.run,
        page.case,
        new_id(),
        place=page.place,
        target=page.target,
        iteration=page.iteration,
        attempt=page.attempt + 1,
        erred=True,
        must_pass=page.must_pass,
        error=f"The reply is a web page, but the target's other replies are JSON or plain text: {start}. {_HINT}",
        inputs_digest=page.inputs_digest,
        exchange=page.exchange,
        recipe=page.recipe,
        lenders=page.lenders,
    )
    ids = erred.stream, erred.run, erred.case, erred.execution
    return erred, TrialScored(*ids, outcome="error", metrics={}, lenders=page.lenders)
