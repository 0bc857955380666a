"""Reads OTLP JSON as a table with a row for each trace."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta

from evaltrail.domain.spans.otlp import Exported, NotOtlp, is_export, read_span, spans_in
from evaltrail.domain.spans.outcome import outcome_of, why_incomplete
from evaltrail.domain.spans.timing import timed_from
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.wording import counted
from evaltrail.domain.values.typed import encode
from evaltrail.engine.sources.formats.reading import Reading, Record
from evaltrail.engine.sources.spool import Row, Spool

_HINT = "Write the file as the Collector's file exporter does."
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def trace_records(reading: Reading, exports: Iterable[Record]) -> Iterator[Record]:
    """Yield a record for each trace. Its spans may be anywhere in the file, so they wait in a temporary one."""
    reading.key = "trace_id"
    offsets: dict[str, list[int]] = {}
    incomplete, without_output = 0, 0
    with closing(Spool()) as spool:
        for line, export in exports:
            try:
                if not is_export(export):
                    raise NotOtlp("it has other fields than `resourceSpans`")
                for each in (read_span(span, scope) for span, scope in spans_in(export)):
                    offsets.setdefault(each.trace, []).append(spool.add(Row(line, each.trace, each._asdict())))
            except NotOtlp as error:
                reading.problem(line, f"It is not valid OTLP: {error}.", _HINT)
        reading.refuse_problems()
        for places in offsets.values():
            rows = list(map(spool.read_at, places))
            fields = _fields([Exported(**row.fields) for row in rows])
            incomplete += bool(why_incomplete(fields["spans"]))
            without_output += fields["output"] is None
            yield Record(rows[0].line, encode(fields))
    of_all = f"of {counted(len(offsets), 'trace')}"
    if incomplete:
        reading.warnings.append(f"{reading.shown}: spans or attributes are missing from {incomplete:,} {of_all}.")
    if without_output:
        reading.warnings.append(f"{reading.shown}: no final output is recorded in {without_output:,} {of_all}.")


def _fields(exported: list[Exported]) -> dict[str, Json]:
    # An exporter that retries may have written a span twice.
    by_id = {each.span["id"]: each for each in exported}
    tops = [each for each in by_id.values() if each.span["parent"] not in by_id]
    # A service's caller is often not in the file, and its absence is no sign that spans were lost.
    if all(each.is_entry and each.span["parent"] for each in tops):
        for each in tops:
            each.span["parent"] = None
    began = min(each.began for each in exported)
    spans = timed_from(began, list(by_id.values()))
    outcome = outcome_of(spans)
    return {
        "trace_id": exported[0].trace,
        "input": outcome.input,
        "output": outcome.output,
        "error": outcome.error,
        "started": _EPOCH + timedelta(microseconds=began // 1000),
        "spans": spans,
    }
