from evaltrail.domain.events.base import OperationStarted
from evaltrail.domain.events.cases import CaseAdded, CaseEdited, CaseRemoved
from evaltrail.eventstore.log import Log


def appended(events):
    log = Log(None)
    with log.writing():
        log.append(log.begin(OperationStarted("operation", "case import", "ci", "2026-01-05T09:30:00.000Z")), events)
    return log


def test_a_long_batch_is_stored_whole_and_in_order_and_no_salt_repeats():
    events = [CaseAdded(f"case {number}", "suite", str(number), {"column": None}) for number in range(777)]
    events += [CaseEdited("case 3", "suite", "3", {"column": ""}), CaseRemoved("case 3", "suite")]
    log = appended(events)
    assert [stored.event for page in log.events(2, 999) for stored in page] == events
    assert log.rows("select version from events where stream = 'case 3' order by position") == [(1,), (2,), (3,)]
    assert log.value("select count(distinct content_salt) from events where length(content_salt) = 16") == 778


def test_a_part_with_no_fields_is_null_and_so_are_its_salt_and_digest():
    log = appended([CaseRemoved("case", "suite")])
    parts = "content, content_salt, content_digest, trace, trace_salt, trace_digest"
    assert log.rows(f"select {parts}, typeof(permanent), typeof(hash) from events where position = 2") == [
        (*[None] * 6, "text", "blob")
    ]
