"""The flag that tells a run's calls to stop, shared by the run's threads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evaltrail.domain.scoring.requests import AbortRun, RepeatedFailure


class StopSignal:
    def __init__(self, on_request: Callable[[], object]) -> None:
        self._on_request = on_request
        self.retry_errors = False
        """True if the run is stopping because calls kept failing, so that its errors may not be the cases' own."""
        self.requested = False
        self.reason: str | None = None
        """Why the run was asked to stop, as a message for the user. Only the first reason given is kept."""

    def request(self, reason: str | None = None) -> None:
        self.reason = self.reason or reason
        self.requested = True
        self._on_request()

    @contextmanager
    def catching_abort(self) -> Iterator[None]:
        """Turn an `AbortRun` from the block into a request to stop, so that other calls in flight can finish."""
        try:
            yield
        except AbortRun as abort:
            self.retry_errors |= isinstance(abort, RepeatedFailure)
            self.request(str(abort))
