"""Ids for data imported from a bundle. They have the form `RUN/ID`: the imported run's id, then the original id."""

SEPARATOR = "/"


def copy_id(run: str, origin: str) -> str:
    return f"{run}{SEPARATOR}{origin}"


def origin_id(id: str) -> str:
    """Return the id that a suite, case or trial has in the log where it was made. A local id is returned as it is."""
    return id.rpartition(SEPARATOR)[2]


def is_copy(id: str) -> bool:
    return SEPARATOR in id
