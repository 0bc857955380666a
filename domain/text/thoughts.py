"""Separates the thought that a reasoning model writes at the start of a reply from its answer."""

import re
from typing import NamedTuple

_NAMES = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
_CLOSING_TAGS = {f"<{name}>": f"</{name}>" for name in _NAMES} | {
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|start_thinking|>": "<|end_thinking|>",  # Cohere
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
_FLAGS = re.IGNORECASE | re.ASCII
_OPENS = re.compile(rf"[\s\ufeff]*+({'|'.join(map(re.escape, _CLOSING_TAGS))})", _FLAGS)
_CLOSES = re.compile(rf"</({'|'.join(_NAMES)})>", _FLAGS)
_QUOTES = ("``", '""', "''", "“”", "‘’")


class SplitReply(NamedTuple):
    thought: str | None
    """The thought without its tags, which may be empty. None if the text starts with no thought."""
    answer: str | None
    """The text after the thought, or the whole text unchanged if there is none. None if the thought never ends."""


def split_thought(text: str) -> SplitReply:
    """Split a reply such as `<think>Paris? No.</think> Lyon` into its leading thought and its answer.

    Several thoughts in a row count as one. Later tags, and tags that the text only mentions, are left alone.
    """
    thoughts, at = [], 0
    if not _OPENS.match(text):
        if not (closing := _closing_tag_alone(text)):
            return SplitReply(None, text)
        thoughts, at = [text[: closing.start()]], closing.end()
    while opening := _OPENS.match(text, at):
        tags = re.compile(re.escape(_CLOSING_TAGS[opening[1].lower()]), _FLAGS).finditer(text, opening.end())
        if not (closing := next((tag for tag in tags if not _is_quoted(text, tag)), None)):
            return SplitReply(_joined([*thoughts, text[opening.end() :]]), None)
        thoughts.append(text[opening.end() : closing.start()])
        at = closing.end()
    return SplitReply(_joined(thoughts), text[at:].lstrip())


def mentions_thought_tag(pattern: str) -> bool:
    """True if a regular expression spells out a tag that opens or closes a thought."""
    bare = pattern.replace("\\", "").lower()
    return any(opening in bare or closing in bare for opening, closing in _CLOSING_TAGS.items())


def _joined(thoughts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, thoughts)))


def _closing_tag_alone(text: str) -> re.Match[str] | None:
    """Find the tag that ends a thought which was opened in the prompt, as many chat templates do."""
    if "</" not in text or not (
        tag := next((tag for tag in _CLOSES.finditer(text) if not _is_quoted(text, tag)), None)
    ):
        return None
    before, after = text[: tag.start()], text[tag.end() :]
    opened = re.search(rf"(?<![`\"'])<{tag[1]}[\s>]", before, _FLAGS)
    in_code = before.count("```") % 2 == 1 and after.count("```") % 2 == 1
    line = before.rpartition("\n")[2]
    in_json_string = before.lstrip().startswith(("{", "[", '"')) and len(re.findall(r'(?<!\\)"', line)) % 2 == 1
    in_sentence = re.fullmatch(r"[\w,] ", line[-2:]) and not after.startswith(("\n", "\r"))
    return None if opened or in_code or in_json_string or in_sentence else tag


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    return text[tag.start() - 1 : tag.start()] + text[tag.end() : tag.end() + 1] in _QUOTES
