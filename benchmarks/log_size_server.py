"""A chat endpoint on loopback that plays a RAG model and its judges, with random text. It prints its port."""

import asyncio
import json
import random
import re
import string
from contextlib import closing, suppress
from typing import Any

OUTPUT_SIZE = 5000
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_BLOCK = re.compile(r"<(document|response)-[\w-]+>\n(.*?)\n</", re.DOTALL)


def prose(rng: random.Random, size: int) -> str:
    """Return `size` characters of random letters in words, with a quotation mark or a line break now and then."""
    text = "".join(rng.choices(string.ascii_lowercase + ' \n"', [*[31] * 26, 180, 4, 2], k=size - 2))
    return f"A{text}."


def _content(request: dict[str, Any]) -> str:
    prompt = request["messages"][-1]["content"]
    rng = random.Random(prompt)
    if request["model"] == "answerer":
        return prose(rng, OUTPUT_SIZE)
    blocks = dict(_BLOCK.findall(prompt))
    if "document" not in blocks:
        return json.dumps({"reason": prose(rng, 500), "score": 5})
    # A real judge rewords much of what it quotes, so these claims are new text too.
    quotes = (blocks["document"][start : start + 80] for start in range(0, 1000, 200))
    claims = [{"response_says": prose(rng, 80), "document_says": quote, "supported": True} for quote in quotes]
    return json.dumps({"claims": claims, "score": 5})


def _reply(request: bytes) -> bytes:
    fields = json.loads(request)
    message = {"role": "assistant", "content": _content(fields)}
    body = json.dumps(
        {
            "id": f"chatcmpl-{random.getrandbits(96):024x}",
            "object": "chat.completion",
            "created": random.getrandbits(30),
            "model": fields["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {
                "prompt_tokens": len(request) // 4,
                "completion_tokens": 20,
                "total_tokens": len(request) // 4 + 20,
            },
        }
    ).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)


async def _handle_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while length := _LENGTH.search(await reader.readuntil(b"\r\n\r\n")):
            writer.write(_reply(await reader.readexactly(int(length[1]))))


async def _serve() -> None:
    server = await asyncio.start_server(_handle_connection, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve())
