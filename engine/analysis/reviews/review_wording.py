"""Formats labels, samples and agreement figures as text, for the CLI and the TUI."""

from collections.abc import Iterator

from evaltrail.domain.text.wording import counted, listed
from evaltrail.engine.analysis.reviews.views import (
    Agreement,
    CorrectedRate,
    EvaluatorAgreement,
    LabelImport,
    Queue,
    Sample,
)
from evaltrail.engine.results.trial_view import Label

NO_SAMPLE = "No sample has been drawn, and labels that were picked by hand may not be typical of the run."
UNFINISHED_RUN = "The run is not complete."
NOTHING_JUDGED = "No case of the sample was judged."
MATRIX_HEADERS = ("", "Labelled pass", "Labelled fail")


def unfinished_sample(waiting: int, trials: int) -> str:
    labels = counted(trials, "label")
    return f"The sample lacks {waiting:,} of its {labels}, and those left for last may be the hard ones."


def about_label(label: Label) -> str:
    return f"{label.verdict}, by {label.actor}" + (f": {label.reason}" if label.reason else "")


def about_sample(sample: Sample) -> str:
    seed = f"the chosen seed {sample.seed}" if sample.seed_given else f"seed {sample.seed}"
    grown = f", enlarged from {listed(sample.earlier_sizes)}" if sample.earlier_sizes else ""
    cases = counted(sample.size, "case")
    return f"{cases} of run {sample.run}, drawn with {seed}{grown} (operation {sample.operation})"


def progress(queue: Queue) -> str:
    return f"{queue.labelled:,} of {counted(len(queue.keys), 'trial')} labelled"


def shown(agreement: Agreement) -> list[EvaluatorAgreement]:
    """Return the agreement figures to display: overall and then per evaluator, or only those of a sole evaluator."""
    return agreement.evaluators if len(agreement.evaluators) == 1 else [agreement.outcome, *agreement.evaluators]


def title(found: EvaluatorAgreement) -> str:
    return found.name or "The outcome"


def matrix_rows(found: EvaluatorAgreement) -> list[tuple[str, str, str]]:
    """Return the rows of the confusion matrix, to go under `MATRIX_HEADERS`."""
    table = found.confusion
    return [
        ("Passed", f"{table.both_pass:,}", f"{table.false_pass:,}"),
        ("Failed", f"{table.false_fail:,}", f"{table.both_fail:,}"),
    ]


def about_evaluator(found: EvaluatorAgreement) -> str:
    table = found.confusion
    counts = {"erred": found.errors, "skipped": found.skipped, "unscored": found.unscored}
    others = [f"{count:,} {what}" for what, count in counts.items() if count]
    left_out = f" Left out: {listed(others)}." if others else ""
    if not table.total:
        return f"Gave no verdict on a labelled trial, so kappa is undefined.{left_out}"
    agrees = f"Agrees with {table.agreed:,} of {counted(table.total, 'label')} ({table.agreed / table.total:.0%})"
    if table.kappa is None:
        return f"{agrees}. Kappa is undefined: both only ever say {'pass' if table.both_pass else 'fail'}.{left_out}"
    return f"{agrees}, kappa {table.kappa:.2f}.{left_out}"


def about_rate(rate: CorrectedRate) -> str:
    if rate.corrected is None:
        return f"No corrected pass rate. {rate.why_not}"
    lost = f" Left out: {counted(rate.redacted, 'redacted case')}." if rate.redacted else ""
    return (
        f"The evaluators pass {rate.pass_rate:.1%}. Corrected by the labels of {counted(rate.sampled, 'case')}, "
        f"it is {rate.corrected:.1%} (95% interval {rate.low:.1%} to {rate.high:.1%}).{lost}"
    )


def overview(agreement: Agreement) -> Iterator[str]:
    """Yield the opening sentences of an agreement report: the number of labels, the sample, and any caveats."""
    sample = agreement.sample
    yield f"Run {agreement.run} has {counted(agreement.labelled, 'labelled trial')}."
    if sample:
        yield f"The sample is {about_sample(sample)}."
    if sample and agreement.picked:
        yield f"Outside it: {counted(agreement.picked, 'label')}, in the matrices but not in the corrected rate."
    if agreement.outdated:
        yield f"Not counted: {counted(agreement.outdated, 'label')} given when the case had other values."
    if sample and sample.run != agreement.run:
        yield "This is a rescoring. If the evaluators were tuned on these labels, the figures flatter them."


def about_import(done: LabelImport) -> str:
    others = {"already so labelled": done.unchanged, "with a blank label": done.blank, "with no output": done.erred}
    skipped = [f"{counted(count, 'row')} {why}" for why, count in others.items() if count]
    trials = f"{counted(done.labelled, 'trial')} of run {done.run}"
    if done.operation:
        did = f"Labelled {trials} (operation {done.operation})."
    else:
        did = f"Would label {trials}." if done.labelled else "Nothing to change."
    return f"{did} Skipped: {listed(skipped)}." if skipped else did
