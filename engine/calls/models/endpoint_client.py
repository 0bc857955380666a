"""What the retry policy needs to know about model endpoints: what their errors mean, and when they stop a run."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from evaltrail.domain.scoring.requests import CallFailed, RepeatedFailure
from evaltrail.engine.calls.models.diagnosis import RESPONSES_HINT, points_to_responses
from evaltrail.engine.calls.models.endpoint import Endpoint
from evaltrail.engine.calls.models.health import ErrorStreaks
from evaltrail.engine.calls.models.network import Route
from evaltrail.engine.calls.models.provider_errors import Meaning, meaning_of
from evaltrail.engine.calls.models.retry import Response, RetryingClient
from evaltrail.engine.calls.models.throttle import Throttle
from evaltrail.engine.calls.shared_retries import SharedRetries

_WRONG_URL_STATUSES = (301, 302, 307, 308, 404)


class EndpointClient(RetryingClient):
    def __init__(self, endpoint: Endpoint, route: Route, timeout: float, shared: SharedRetries) -> None:
        throttle = Throttle(endpoint.connection.requests_per_minute, endpoint.connection.tokens_per_minute)
        super().__init__(endpoint.label, route, throttle, timeout, shared)
        self._endpoint = endpoint
        self._streaks: defaultdict[str, ErrorStreaks] = defaultdict(ErrorStreaks)

    def meaning(self, response: Response) -> Meaning | None:
        return meaning_of(response.status, response.body, response.headers)

    def hint(self, response: Response) -> str:
        if self.meaning(response) == "key":
            name = self._endpoint.key_name
            if not name and self._endpoint.connection.headers:
                return "Check the key in the connection's `headers`."
            fix = "name its variable in `api_key_env`" if self._endpoint.connection.name else "set OPENAI_API_KEY"
            return f"Check the key in {name}." if name else f"No key was sent: {fix}."
        if self._endpoint.connection.api != "responses" and points_to_responses(response.status, response.body):
            return RESPONSES_HINT
        return "Check the base URL and the model's name." if response.status in _WRONG_URL_STATUSES else ""

    @contextmanager
    def counting_errors(self, model: str) -> Iterator[None]:
        """Count the block as one call to a model. Raises RepeatedFailure if too many in a row got the same error."""
        streaks = self._streaks[model]
        number = streaks.begin()
        try:
            yield
        except CallFailed as failure:
            attempts = failure.trace.get("calls")
            length = streaks.record_failure(number, attempts[-1]) if isinstance(attempts, list) and attempts else 0
            if length < self._shared.failures_to_abort or not self._shared.can_abort:
                raise
            message = f"{length} calls in a row to {model!r} got the same error. {failure}"
            raise self._abort_run(RepeatedFailure(message)) from None
        streaks.record_answer()
