"""Draws and reads a run's random sample of cases to label. A sample can be enlarged, but never redrawn."""

import secrets

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.reviews import SampleDrawn
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.stats.agreement import draw
from evaltrail.domain.stats.sampling import SEEDS
from evaltrail.domain.text.wording import counted
from evaltrail.engine.analysis.reviews.views import Sample
from evaltrail.engine.editing.editor import Editor
from evaltrail.eventstore.log import Log
from evaltrail.eventstore.queries import prunings, reviews, trials
from evaltrail.eventstore.queries.runs import RunRecord
from evaltrail.eventstore.queries.trials import TrialRecord

DEFAULT_SAMPLE_SIZE = 50


def sample_of(log: Log, run: RunStarted) -> Sample | None:
    first = reviews.lineage(log, run)[0]
    if not (draws := reviews.draws(log, first.stream)):
        return None
    (operation, last), earlier = draws[-1], [drawn.size for _, drawn in draws[:-1]]
    return Sample(first.number, last.seed, bool(draws[0][1].seed_given), last.size, earlier, operation)


def sampled_trials(log: Log, run: RunStarted) -> list[TrialRecord]:
    """Return a run's trials of the cases sampled for labelling, in the order drawn. A rescoring may lack some."""
    first, *rescorings = reviews.lineage(log, run)
    if not (draws := reviews.draws(log, first.stream)):
        return []
    places = draws[-1][1].places
    by_place = reviews.cases_at(log, first, places)
    ids = [by_place[place] for place in places if place in by_place]
    for rescoring in rescorings:
        heirs = {removed: heir for heir, removed in (rescoring.heirs or {}).items()}
        ids = [heirs.get(id, id) for id in ids]
    keys = reviews.keys_by_case(log, run, ids)
    return trials.by_keys(log, run, [key for id in ids for key in keys.get(id, ())])


def draw_sample(editor: Editor, run: RunRecord, size: int | None, seed: int | None) -> None:
    log, number = editor.log, run.started.number
    if size is not None and size < 1:
        raise Refused(f"A sample can't have {size} cases.", "Give 1 or more.", field="size")
    if seed is not None and not 0 <= seed < SEEDS:
        raise Refused(f"The seed is not from 0 to {SEEDS - 1}.", "Leave it out for a random one.", field="seed")
    first, before = reviews.lineage(log, run.started)[0], sample_of(log, run.started)
    size = min(size or (before.size if before else DEFAULT_SAMPLE_SIZE), first.case_count)
    if before and (size < before.size or seed not in (None, before.seed)):
        raise Refused(
            f"Run {number} already has a sample of {counted(before.size, 'case')}, with seed {before.seed}. "
            "Drawing until a sample pleases would bias the result.",
            "A larger size adds cases to it.",
            field="size" if size < before.size else "seed",
        )
    if before and size == before.size:
        return
    if not run.is_completed:
        raise Refused(f"Run {number} is not complete, so it has no sample to give.", "Let it finish, or resume it.")
    if prunings.lost_outputs(log, run.started.stream):
        raise Refused(f"The outputs of run {number} were pruned, so they can't be reviewed.", "Start a new run.")
    used = before.seed if before else secrets.randbelow(SEEDS) if seed is None else seed
    given = before.seed_given if before else seed is not None
    editor.append([SampleDrawn(first.stream, used, size, draw(used, size, first.case_count), given or None)])
