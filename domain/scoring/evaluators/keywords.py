"""The `keywords` evaluator kind, which looks for words and phrases in the output."""

import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind, Score, actual
from evaltrail.domain.scoring.evaluators.parameters import Boolean, Text, read_filled_texts
from evaltrail.domain.scoring.kinds import InputHint
from evaltrail.domain.text.lookalikes import composed, with_plain_typography
from evaltrail.domain.values.lists import parse_list
from evaltrail.domain.values.typed import Value, quoted

# These are more likely things to look for than lists: the citation `[1]`, the point `(3, 4)`, a matrix and `set()`.
_NOTATION = re.compile(r"""\[\d+\]|(?:[({]|\[\s*\[)[^"']*|\w+\(\)""")
# These lack the quotes or the brackets of a list: `[red, blue`, `{red,blue}` and `"red", "blue"`.
# The last two patterns are R's `c("red", "blue")`, and a list that was put in quotes once more.
_INCOMPLETE_LIST = re.compile(
    r"""\[[^\[\],;]++[,;][^\[\]]++(?<!\))|\{[^{}:,]++,[^{}:]++\}|(["'])[^"']++\1(?>\s*+,\s*+(["'])[^"']++\2)++"""
    r"""|c\(\s*+["'].*\)|["']\[\s*+\\*+["'].*\]["']""",
    re.DOTALL,
)
_WORDS_IN_BRACKETS = re.compile(r"\([^(),;]++[,;][^()]++\)|\[[^\[\] ,;]++[ ,;][^\[\]]++\]")
_EMOJI_STYLES = str.maketrans("", "", "\ufe0e\ufe0f")


class _PossibleList(str):
    """A keyword such as `(x, y)` or `[Your Name]` that was not given in a list, and so might be meant as one."""


def _in_digits(value: Value) -> Value:
    """Format a number as plain digits, so that the keyword 30.0 from a float column is searched for as `30`."""
    if type(value) is float and math.isfinite(value):
        return f"{Decimal(str(value)):f}".removesuffix(".0")
    return str(value) if type(value) is int else value


def _parse_keywords(text: str) -> list[Value]:
    items = parse_list(text)
    if items is None and _INCOMPLETE_LIST.fullmatch(text.strip()):
        raise ValueError(f'{quoted(text)} looks like a list; write it like ["a", "b"], or like ["a, b"] if it is one')
    if items is None and _WORDS_IN_BRACKETS.fullmatch(text.strip()):
        return [_PossibleList(text)]
    return [text] if items is None or _NOTATION.fullmatch(text.strip()) else items


def _read_keywords(value: Value) -> list[str]:
    if isinstance(value, str):
        return list(_read_written(value))
    return read_filled_texts([_in_digits(item) for item in value] if isinstance(value, list) else _in_digits(value))


# A fixed option is read again for every trial. This cache is kept for the speed goal on 10,000 cases.
@lru_cache(maxsize=64)
def _read_written(text: str) -> tuple[str, ...]:
    return tuple(_read_keywords(_parse_keywords(text)))


def _plain(text: str) -> str:
    return text if text.isascii() else with_plain_typography(text).translate(_EMOJI_STYLES).replace("…", "...")


class Keywords(EvaluatorKind):
    """The output contains all, any or none of some keywords. A keyword also counts inside a longer word. Typographic
    spaces, quotes, hyphens and ellipses equal the plain ones, and a space between words matches any white space."""

    kind = "keywords"
    actual: Text = actual("The text to search.")
    keywords: Annotated[list[str], PlainValidator(_read_keywords), InputHint("text")] = Field(
        description="A list of words, phrases or numbers, or a single one. A number is sought as its plain digits."
    )
    require: Literal["all", "any", "none"] = Field(default="all", description="How many of them must be there.")
    case_sensitive: Boolean = Field(default=True, description="Whether upper and lower case differ.")
    literal: Boolean = Field(
        default=False, description="Look for exactly these characters, with no allowance for typography or white space."
    )

    def score(self) -> Score:
        keywords, require, missing = self.keywords, self.require, self._missing(self.keywords)
        if missing and isinstance(keywords[0], _PossibleList) and self._differs_as_list(keywords[0].strip()):
            hint = 'Write a list such as ["a", "b"], or ["(a, b)"] if the brackets are part of one keyword.'
            raise Refused(f"{quoted(keywords[0])} could be one keyword or several, and the verdicts differ.", hint)
        if require == "none":
            found = [keyword for keyword in keywords if keyword not in missing]
            if not found and len(keywords) == 1 and re.search(r"\w", keywords[0].rpartition("\n")[0]):
                hint = 'Write a list such as ["a", "b"]. To forbid a text with a line break, use `regex_match`.'
                raise Refused(f"The lines of {quoted(keywords[0])} are one keyword, not one each.", hint)
            return {"match": not found}, f"found {quoted(found, 500)}" if found else None
        match = not missing if require == "all" else len(missing) < len(keywords)
        return {"match": match}, None if match else f"missing {quoted(missing, 500)}"

    def _differs_as_list(self, keyword: str) -> bool:
        """True if a keyword in brackets, which the output lacks, would give another verdict as a list."""
        items = [item for part in re.split("[,;]", keyword[1:-1]) if (item := part.strip(" \n'\""))]
        if self.require != "none" and (keyword.startswith("(") or len(items) < 2):
            return False  # A point such as `(3, 4)` or a placeholder is simply missing.
        if len(items) < 2:
            # One word proves nothing here, since many good answers have a word of a placeholder such as `[Your Name]`.
            return not self._missing(keyword[1:-1].split())
        return not self._missing(items) if self.require == "all" else self._missing(items) != items

    def _missing(self, keywords: list[str]) -> list[str]:
        if self.literal:
            fold = str if self.case_sensitive else str.lower
            return [keyword for keyword in keywords if fold(keyword) not in fold(self.actual)]
        text = composed(self.actual, case_sensitive=self.case_sensitive)
        plain_text = _plain(text)

        def is_there(keyword: str) -> bool:
            keyword = composed(keyword, case_sensitive=self.case_sensitive)
            if keyword in text:
                return True
            if not any(map(str.isalnum, keyword)):  # A keyword such as `’` or `–` asks about that very character.
                symbols = keyword.translate(_EMOJI_STYLES)
                return bool(symbols.strip()) and symbols in text.translate(_EMOJI_STYLES)
            keyword = _plain(keyword)
            is_phrase = " " in keyword and keyword == keyword.strip()
            return keyword in plain_text or (is_phrase and keyword in " ".join(plain_text.split()))

        return [keyword for keyword in keywords if not is_there(keyword)]
