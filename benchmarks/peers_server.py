"""A chat endpoint on loopback that answers in 200 ms with the prompt in capitals. It prints its port."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

DELAY = 0.2
_RESPONSE = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def _reply(request: bytes) -> bytes:
    fields = json.loads(request)
    message = {"role": "assistant", "content": fields["messages"][-1]["content"].upper()}
    return json.dumps(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 0,
            "model": fields["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 20, "completion_tokens": 20, "total_tokens": 40},
        }
    ).encode()


# A web framework would use CPU time on the same cores, which would slow both tools.
async def _handle_connection(
    answer: Callable[[bytes], bytes], delay: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while length := _LENGTH.search(await reader.readuntil(b"\r\n\r\n")):
            reply = answer(await reader.readexactly(int(length[1])))
            await asyncio.sleep(delay)
            writer.write(_RESPONSE % (len(reply), reply))


async def serve(answer: Callable[[bytes], bytes], delay: float) -> None:
    """Print a port on loopback, and there send `answer`'s JSON for each request's body after `delay` seconds."""
    server = await asyncio.start_server(partial(_handle_connection, answer, delay), "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(_reply, DELAY))
