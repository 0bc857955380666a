"""Notices when a server, such as Ollama, silently cut a prompt to fit the model's context.

The only sign is a token count that is too low for the text that was sent. No tokenizer is at hand, so the count is
compared with the number of words, numbers and punctuation marks, each of which takes at least one token.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.text.thoughts import split_thought
from evaltrail.engine.calls.models.providers import count_tokens, is_ollama
from evaltrail.engine.calls.models.replies import UnusableReply

_MARKS = r"!-&(-/:-@\[-`{-~，。、"
_PIECE = re.compile(
    r"[\u4e00-\u9fff]{1,3}(?![\u3040-\u30ff])"  # Chinese, which has no spaces
    rf"|(?=[^\W\d])[^\s\d{_MARKS}]{{1,16}}"  # a word, with its apostrophes and combining marks
    r"|\d{1,4}"
    rf"|[{_MARKS}]++(?!\w)"  # Punctuation may share a token with the word after it, and with more punctuation.
)
_ALLOW_CUTS = ("truncation", "truncate", "truncate_prompt_tokens", "transforms")
_CONTEXT_STEP = 512
_SHORTEST_CONTEXT = 1024
_SHORTEST_EMBEDDING_CONTEXT = 250
_MARGIN = 1.25
"""How many times too low a count must be if nothing else points to a cut, as a few tokenizers join words."""


def check_prompt_was_read(request: dict[str, Json], body: Json) -> None:
    """Raise UnusableReply if the reply's usage shows that the model saw only part of a chat or embeddings request."""
    if not (read := count_tokens(body).input):
        return
    if "messages" not in request:
        fewest = round(read * _MARGIN) if read >= _SHORTEST_EMBEDDING_CONTEXT else None
    elif (read + 1) % _CONTEXT_STEP <= 1:  # The count is a usual context length, or one less.
        fewest = read
    elif is_ollama(body):  # It drops whole messages, which can leave any count.
        fewest = max(round(read * _MARGIN), _SHORTEST_CONTEXT)
    else:
        fewest = round(read * _MARGIN) if read >= _SHORTEST_CONTEXT else None
    if fewest is None or any(request.get(name) not in (None, False, [], "disabled", "NONE") for name in _ALLOW_CUTS):
        return
    text = "\n".join(_texts(request["messages"]) if "messages" in request else request["input"])
    if next(islice(_PIECE.finditer(text), fewest, None), None):
        raise UnusableReply(
            f"The server read only {read:,} tokens of the {len(text):,} characters that were sent, so it cut them to "
            "fit the model's context length. Send less, or raise that length (OLLAMA_CONTEXT_LENGTH, for Ollama)."
        )


def _texts(messages: Iterable[Json]) -> Iterator[str]:
    for message in messages:
        content = message.get("content")
        for part in content if isinstance(content, list) else [content]:
            if isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
                # Chat templates drop the thoughts of earlier turns.
                yield (split_thought(text).answer or "") if message["role"] == "assistant" else text
