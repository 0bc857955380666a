"""The history of operations."""

from typing import NamedTuple

from evaltrail.eventstore.log import Log


class Operation(NamedTuple):
    number: int
    kind: str
    actor: str
    time: str
    reverts: int | None
    first: int
    last: int
    suite: str | None
    run: str | None
    added: int
    edited: int
    removed: int
    message: str | None


def select(log: Log, where: str, *parameters: object) -> list[Operation]:
    query = "select operations.*, json_extract(content, '$.message') from operations join events on position = first"
    return [Operation(*row) for row in log.rows(f"{query} where {where}", *parameters)]


def latest(log: Log) -> int:
    return int(log.value("select coalesce(max(number), 0) from operations"))


def by_number(log: Log, number: int) -> Operation | None:
    return next(iter(select(log, "number = ?", number)), None) if abs(number) < 2**63 else None


def last_by(log: Log, time: str) -> Operation | None:
    return next(iter(select(log, "time <= ? order by number desc limit 1", time)), None)


def newest_first(log: Log, suite: str | None, offset: int, limit: int | None) -> list[Operation]:
    where = "suite = ?" if suite else "? is null"
    return select(log, f"{where} order by number desc limit ? offset ?", suite, -1 if limit is None else limit, offset)
