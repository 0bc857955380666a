"""Which cases stand differently at two positions."""

from evaltrail.eventstore.log import Log


def differing(log: Log, suite: str, before: int, after: int) -> list[tuple[str, bool, bool]]:
    """In the suite's order: the id of each case that was revised between them, and whether it stands at each."""
    query = """select id, max(was), max(now) from (
            select place, id, valid_from <= ?2 and valid_to > ?2 as was, valid_from <= ?3 and valid_to > ?3 as now
            from cases where suite = ?1
        ) where was != now group by place order by place"""
    return [(id, bool(was), bool(now)) for id, was, now in log.rows(query, suite, before, after)]
