"""Shows the warnings that the engine logs, which belong to no command's result. A broken plug-in gives one."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Handler(logging.Handler):
    def __init__(self, show: Callable[[str], object]) -> None:
        super().__init__(logging.WARNING)
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record.getMessage())


@contextmanager
def showing_logged_warnings(show: Callable[[str], object]) -> Iterator[None]:
    """Pass each warning to `show`, on the thread that logs it, and to no handler that a plug-in may have set up."""
    logger, handler = logging.getLogger("evaltrail"), _Handler(show)
    propagated, logger.propagate = logger.propagate, False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = propagated
