"""Sets up the openai package's client for one endpoint, with a limit on the size of a reply."""

from urllib.parse import parse_qsl

import httpx2
import openai

from evaltrail.engine.calls.models.endpoint import Endpoint
from evaltrail.engine.calls.models.network import Route
from evaltrail.engine.calls.models.retry import CONNECT_SECONDS

MAX_REPLY_MB = 10


class ReplyTooLarge(httpx2.HTTPError):
    def __init__(self) -> None:
        super().__init__(f"sent a reply of more than {MAX_REPLY_MB} MB")


class Sdk(openai.AsyncOpenAI):
    """An openai client that ignores the headers set by OPENAI_* variables, so they don't leak to other servers."""

    def __init__(self, endpoint: Endpoint, route: Route) -> None:
        self._endpoint_headers = endpoint.headers
        url, _, query = endpoint.base_url.partition("?")
        http_client = openai.DefaultAioHttpClient(
            follow_redirects=False,
            event_hooks={"response": [_read_within_limit]},
            # To aiohttp, 0 means no limit. A wait for a free socket would count as latency.
            limits=httpx2.Limits(max_connections=0),
            trust_env=False,  # The route has read the variables, with those in `.env`.
            proxy=route.proxy,
            verify=route.tls,
        )
        super().__init__(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=endpoint.key or "none",  # Without a key, openai sends OPENAI_API_KEY.
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            http_client=http_client,
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        media = {"Accept": "application/json", "Content-Type": "application/json"}
        return {**media, "User-Agent": self.user_agent, **self.auth_headers, **self._endpoint_headers}


async def _read_within_limit(response: httpx2.Response) -> None:
    """Read and decompress a response's body, or raise ReplyTooLarge. Otherwise openai would read a body of any size."""
    kind = type(response)  # With openai 2, this is httpx's class.
    data = bytearray()
    async for chunk in kind(200, headers=response.headers, stream=response.stream).aiter_bytes():
        data += chunk
        if len(data) > MAX_REPLY_MB * 10**6:
            raise ReplyTooLarge
    response.headers.pop("content-encoding", None)
    response.stream = kind(200, content=bytes(data)).stream
