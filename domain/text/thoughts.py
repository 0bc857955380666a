"""Separates the thought that a reasoning model writes at the start of a reply from its answer."""

import re
from typing import NamedTuple

_NAME = r"(?:[a-z]{1,20}[:_])?think|thinking|thoughts?|reasoning"
_CLOSING_TAGS = {
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|start_thinking|>": "<|end_thinking|>",  # Cohere
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|channel>thought": "<channel|>",  # Gemma
}
_OPENING_TAGS = {closing: opening for opening, closing in _CLOSING_TAGS.items()}
_HARMONY_START = r"(?:<\|start\|>assistant)?"
_HARMONY_FINAL = rf"{_HARMONY_START}<\|channel\|>final<\|message\|>"
# Each of these gives the pattern that ends the thought which the group of that name opens.
_ENDINGS = {
    "details": "</details>",  # Open WebUI
    "harmony": rf"<\|end\|>(?:\s*+{_HARMONY_FINAL})?|{_HARMONY_FINAL}",  # gpt-oss
    "bare_harmony": "assistantfinal|(?=assistantcommentary)",  # gpt-oss, if its special tokens were dropped
}
_FLAGS = re.IGNORECASE | re.ASCII
_OPENS = re.compile(
    rf"""[\s\ufeff]*+(?:
        <(?P<name>{_NAME})(?:\s[^<>]*+)?(?<!/)>
        | (?P<tag>{"|".join(map(re.escape, _CLOSING_TAGS))})
        | (?P<details><details\s[^<>]*?\btype=["']reasoning["'][^<>]*+>)
        | (?P<harmony>{_HARMONY_START}<\|channel\|>analysis<\|message\|>)
        | (?P<bare_harmony>(?-i:(?:assistant)?analysis(?=(?s:.*?)assistant(?:final|commentary))))
    )""",
    _FLAGS | re.VERBOSE,
)
_CLOSES = re.compile(rf"</({_NAME})>|{'|'.join(map(re.escape, _OPENING_TAGS))}", _FLAGS)
_NAMES_A_TAG = re.compile(
    # `(?P<reasoning>…)` is a group's name.
    rf"(?<!\?)(?<!\?P)</?(?:{_NAME}|details)\b|<\|(?:channel|message|end)\|>|assistantfinal"
    rf"|{'|'.join(map(re.escape, [*_CLOSING_TAGS, *_OPENING_TAGS]))}",
    _FLAGS,
)
_ENDS_A_CLAUSE = re.compile(r"[.,;:!?)\]]++(?:\s|\Z)")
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
        tags = re.compile(_ending(opening), _FLAGS).finditer(text, opening.end())
        if not (closing := next((tag for tag in tags if not _is_quoted(text, tag)), None)):
            return SplitReply(_joined([*thoughts, text[opening.end() :]]), None)
        thoughts.append(text[opening.end() : closing.start()])
        at = closing.end()
    return SplitReply(_joined(thoughts), text[at:].lstrip())


def mentions_thought_tag(pattern: str) -> bool:
    """True if a regular expression spells out a tag that opens or closes a thought."""
    return bool(_NAMES_A_TAG.search(pattern.replace("\\", "")))


def asks_for_block(prompt: str, reply: str) -> bool:
    """True if a reply opens with a tag such as `<reasoning>` that the prompt spells out as a part of its format.

    Models write `<think>` whatever the prompt says.
    """
    name = (((opening := _OPENS.match(reply)) and opening["name"]) or "").lower()
    return bool(name) and not name.endswith("think") and f"<{name}" in prompt.lower()


def _ending(opening: re.Match[str]) -> str:
    if opening["name"]:
        return f"</{opening['name']}>"
    return re.escape(_CLOSING_TAGS[opening["tag"].lower()]) if opening["tag"] else _ENDINGS[str(opening.lastgroup)]


def _joined(thoughts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, thoughts)))


def _closing_tag_alone(text: str) -> re.Match[str] | None:
    """Find the tag that ends a thought which was opened in the prompt, as many chat templates do."""
    if not ("</" in text or "[/" in text or "◁/" in text or "|>" in text):
        return None
    tags = (tag for tag in _CLOSES.finditer(text) if not _is_quoted(text, tag) and not _is_punctuated(text, tag))
    if not (tag := next(tags, None)):
        return None
    before, after = text[: tag.start()], text[tag.end() :]
    opening = rf"<{tag[1]}[\s>]" if tag[1] else re.escape(_OPENING_TAGS[tag[0].lower()])
    opened = re.search(rf"(?<![`\"']){opening}", before, _FLAGS)
    in_code = before.count("```") % 2 == 1 and after.count("```") % 2 == 1
    line = before.rpartition("\n")[2]
    in_json_string = before.lstrip().startswith(("{", "[", '"')) and len(re.findall(r'(?<!\\)"', line)) % 2 == 1
    in_sentence = re.fullmatch(r"[\w,] ", line[-2:]) and not after.startswith(("\n", "\r"))
    after_colon = line.endswith(": ") and re.match(r" [a-z]|\Z", after)
    return None if opened or in_code or in_json_string or in_sentence or after_colon else tag


def _is_punctuated(text: str, tag: re.Match[str]) -> bool:
    """True if the tag opens a parenthesis or ends a clause, so that it is a word of a sentence."""
    return text.endswith("(", 0, tag.start()) or bool(_ENDS_A_CLAUSE.match(text, tag.end()))


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    return text[tag.start() - 1 : tag.start()] + text[tag.end() : tag.end() + 1] in _QUOTES
