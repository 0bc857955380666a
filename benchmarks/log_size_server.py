"""A chat endpoint on loopback that plays a RAG model and its judges, with random text. It prints its port."""

import asyncio
import json
import random
import re
import string
from typing import Any

from peers_server import serve

OUTPUT_SIZE = 5000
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
    return json.dumps(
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


if __name__ == "__main__":
    asyncio.run(serve(_reply, delay=0))
