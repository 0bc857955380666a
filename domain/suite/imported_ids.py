"""The ids of what came in a bundle. The imported run owns them: each is `RUN/ID`, where ID is the origin's."""

SEPARATOR = "/"


def copy_id(run: str, origin: str) -> str:
    return f"{run}{SEPARATOR}{origin}"


def origin_id(id: str) -> str:
    """What a suite, case or trial is called in the log where it was made. A local id is its own."""
    return id.rpartition(SEPARATOR)[2]


def is_copy(id: str) -> bool:
    return SEPARATOR in id
