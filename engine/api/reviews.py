"""`Workspace.reviews`, which labels trials, draws samples, and measures how far evaluators agree with the labels."""

from os import PathLike, fspath

from evaltrail.domain.errors import Refused
from evaltrail.domain.events.reviews import Verdict
from evaltrail.domain.events.runs import RunStarted
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.analysis.reviews.agreement import agreement_of, needs_label
from evaltrail.engine.analysis.reviews.labelling import TrialFinder, label_events, read_reason, read_verdict
from evaltrail.engine.analysis.reviews.sampling import draw_sample, sample_of, sampled_trials
from evaltrail.engine.analysis.reviews.views import Agreement, LabelImport, Queue
from evaltrail.engine.editing.editor import Edit, editing
from evaltrail.engine.project.project import Project
from evaltrail.engine.project.run_refs import RunRef, find_run
from evaltrail.engine.results.trial_view import TrialView, trial_viewer
from evaltrail.eventstore import operation_kinds
from evaltrail.eventstore.queries import reviews, suites, trials
from evaltrail.eventstore.queries.trials import TrialKey


class Reviews:
    """Records people's labels of trials, and compares evaluators with them. A label appears as `TrialView.label`."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def find(self, run: RunRef, case: str, target: str | None = None, iteration: int | None = None) -> TrialKey:
        """Return a trial's key. `target` can be omitted if the run has only one target, and likewise `iteration`."""
        log = self._project.log
        finder = TrialFinder(log, started := find_run(log, run).started)
        trial = finder.trial(case, target, iteration)
        if not (key := finder.keys([trial[0]]).get(trial)):
            raise Refused(f"Run {started.number} has not executed this trial.")
        return key

    def label(
        self, run: RunRef, key: TrialKey, verdict: str, reason: str | None = None, *, message: str | None = None
    ) -> Edit:
        """Label a trial's output as `pass` or `fail`. Its scores don't change."""
        return self._write(operation_kinds.REVIEW_LABEL, run, key, read_verdict(verdict), read_reason(reason), message)

    def unlabel(self, run: RunRef, key: TrialKey, *, message: str | None = None) -> Edit:
        """Remove a trial's label."""
        return self._write(operation_kinds.REVIEW_UNLABEL, run, key, None, None, message)

    def _write(
        self, kind: str, run: RunRef, key: TrialKey, verdict: Verdict | None, reason: str | None, message: str | None
    ) -> Edit:
        with editing(self._project, kind, message) as editor:
            started = find_run(editor.log, run).started
            if not (found := trials.by_keys(editor.log, started, [key])):
                raise Refused(f"Run {started.number} has no such trial.")
            if verdict and found[0].executed.erred:
                raise Refused("The target erred on this trial, so there is no output to label.", "It never passes.")
            editor.set_suite(suites.existing(editor.log, started.suite))
            editor.append(label_events(found[0], self._project.actor, verdict, reason))
        return editor.result

    def import_file(
        self,
        file: str | PathLike[str],
        run: RunRef | None = None,
        *,
        label_column: str | None = None,
        reason_column: str | None = None,
        dry_run: bool = False,
        message: str | None = None,
        **settings: Json,
    ) -> LabelImport:
        """Import labels from a table. `settings` are `TableSpec` fields. A file from `run export` needs no `run`."""
        from evaltrail.engine.analysis.reviews.importing import import_labels

        columns = label_column, reason_column
        return import_labels(
            self._project, fspath(file), run, columns=columns, settings=settings, dry_run=dry_run, message=message
        )

    def draw(
        self, run: RunRef, size: int | None = None, *, seed: int | None = None, message: str | None = None
    ) -> Queue:
        """Draw a random sample of `size` cases to label, by default at most 50. An existing sample can only grow."""
        with editing(self._project, operation_kinds.REVIEW_SAMPLE, message) as editor:
            draw_sample(editor, record := find_run(editor.log, run), size, seed)
        queue = self.queue(record.started.stream)
        assert queue
        return queue

    def queue(self, run: RunRef, target: str | None = None) -> Queue | None:
        """Return the trials sampled for labelling, noting which still lack a label, or None if no sample was drawn."""
        with (log := self._project.log).reading():
            started = find_run(log, run).started
            index, view = self._target(started, target), trial_viewer(suites.of_run(log, started))
            if not (sample := sample_of(log, started)):
                return None
            sampled = [view(record) for record in sampled_trials(log, started) if index in (None, record.key.target)]
        asked = [trial for trial in sampled if needs_label(trial)]
        waiting = tuple(trial.key for trial in asked if not trial.label)
        return Queue(started.number, sample, tuple(trial.key for trial in asked), waiting)

    def list(self, run: RunRef, target: str | None = None) -> tuple[TrialView, ...]:
        """Return the run's labelled trials, in the order of the cases."""
        with (log := self._project.log).reading():
            started = find_run(log, run).started
            index, view = self._target(started, target), trial_viewer(suites.of_run(log, started))
            keys = [key for key in reviews.ever_labelled(log, started) if index in (None, key.target)]
            return tuple(trial for trial in map(view, trials.by_keys(log, started, keys)) if trial.label)

    def agreement(self, run: RunRef, target: str | None = None) -> Agreement:
        """Measure how well each evaluator agrees with the labels, and correct pass rates for the evaluators' bias."""
        with (log := self._project.log).reading():
            record = find_run(log, run)
            return agreement_of(log, record, self._target(record.started, target))

    def _target(self, run: RunStarted, name: str | None) -> int | None:
        return None if name is None else TrialFinder(self._project.log, run).target(name)
