"""Turns the web pages that a target sent in place of its usual data, such as a sign-in page, into errors.

A page alone looks like the answer of a service that always sends HTML. It is therefore scored like any output, and
replaced once the run's calls are over, so that the order of the replies makes no difference.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from evaltrail.domain.events.runs import RunStarted, TrialEvent, TrialExecuted, TrialScored
from evaltrail.domain.scoring.predictions import NO_LABEL, Prediction
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import quoted
from evaltrail.engine.project.chunking import chunks
from evaltrail.engine.project.ids import new_id
from evaltrail.engine.runner.pipeline.target_pipeline import TargetPipeline
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import reusable

_HINT = "Check that the request is signed in. If pages are answers too, add the header `Accept: text/html`."
_STRAY_AMONG = {"page": ("json", "data"), "plain_page": ("json",)}
"""Maps each form of page to the forms of reply that show it to be no answer. Plain text may be a model's own HTML."""


def is_stray(log: Log, suite: str, recipe: str, form: str) -> bool:
    """True if replies of a form are pages, and the target with this recipe has shown that it answers otherwise."""
    return any(reusable.has_sent(log, suite, recipe, usual) for usual in _STRAY_AMONG.get(form, ()))


def page_errors(log: Log, run: RunStarted, pipelines: Sequence[TargetPipeline]) -> Iterator[list[TrialEvent]]:
    """Yield batches of events that record a further attempt, which is an error, for each trial with a stray page."""
    for pipeline, form in product(pipelines, _STRAY_AMONG):
        if pipeline.recipe and pipeline.has_reply_forms:
            pages = reusable.form_positions(log, run, pipeline.target.id, form)
            if pages and is_stray(log, run.suite, pipeline.recipe, form):
                for positions in chunks(pages):
                    yield [event for at in positions for event in _as_error(log, reusable.execution_at(log, at)[0])]


def _as_error(log: Log, page: TrialExecuted) -> tuple[TrialExecuted, TrialScored]:
    text = " ".join(str(page.output).split())
    what = f"a web page or an error notice, {quoted(text, 200)}" if text else "empty"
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
        error=f"The reply is {what}, but the target's other replies are JSON or plain text. {_HINT}",
        inputs_digest=page.inputs_digest,
        exchange=page.exchange,
        recipe=page.recipe,
        lenders=page.lenders,
    )
    ids = erred.stream, erred.run, erred.case, erred.execution
    return erred, TrialScored(
        *ids, outcome="error", metrics={}, predictions=_as_errors(log, page), lenders=page.lenders
    )


def _as_errors(log: Log, page: TrialExecuted) -> dict[str, list[Json]] | None:
    """Return the page's `classification` results as errors, which keep their expected labels."""
    scores = [event for *_, event in log.stream(page.stream) if isinstance(event, TrialScored)]
    made: dict[str, list[Json]] = (scores[-1].predictions if scores else None) or {}
    return {id: list(Prediction(*each)._replace(predicted=NO_LABEL, erred=True)) for id, each in made.items()} or None
