"""Finds the last number in a text, together with whatever it is part of, such as a fraction, a range or a date."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from evaltrail.domain.text.math_notation import plain_math
from evaltrail.domain.values.locale_parsing import DAY_FIRST, parse_datetimes
from evaltrail.domain.values.typed import MAX_DIGITS

Exact = int | Fraction


class WrittenNumber(NamedTuple):
    text: str
    """The number in plain notation, without thousands separators."""
    value: Exact | None
    """None if the text is not one number, as with `3:45`, `5-10`, `1.2.3` or `2√3`."""
    context: str = ""
    """What the number is only the end of, such as `16-3` or the date of a year. For a time, it is `am` or `pm`."""


# Groups are threes, or India's twos before a last three.
_GROUPED = r"(?:[1-9]\d{0,2}(?:(?:,\d\d){0,8}(?:,\d{3})+|(?:['_]\d{3})+)|(?<![A-Za-z])[1-9]\d{0,2}(?: \d{3})+)(?!\d)"
_DECIMAL = rf"(?:(?:{_GROUPED}|\d++)(?:\.\d++)?|(?<![\w.])\.\d++)(?:[eE][+-]?\d{{1,3}}(?![A-Za-z\d]))?"
_CURRENCY = "[$€£¥₹]"
_JOINER = rf"""(?x:
    [.,:'] | \ :\  | (?<=-\d\d)[T\ ](?=\d\d:) | (?<=:\d\d)\+          # versions, decimal commas, times and timestamps
    | %? (?: --? | [~—] | \ -\  | \ to\ -? ) {_CURRENCY}?            # ranges and dates
    | \ ?[/±]\ ?-? | \ out\ of\  | \ (?:and\ )?(?=\d++/\d)           # fractions and mixed numbers
    | \^-? | ×(?=10\^) | \ (?=0\d\d)                                 # powers, and decimals in groups
)"""
_CHAIN = re.compile(rf"{_DECIMAL}(?>(?:{_JOINER}){_DECIMAL})*+")
_DECIMALS = re.compile(_DECIMAL)
_SIGN = re.compile(
    # A dash that joins two things, as in COVID-19, is no sign. Nor is one that starts an item of a list.
    rf"(?:(?<![A-Za-z\d)%\-])-|[={{(] ?- |\b[Nn]egative |(?<![\d%)] )(?<!plus or )\b[Mm]inus )"
    rf"(?:[A-Z]{{0,3}}{_CURRENCY} ?|[A-Z]{{3}} ?|Rs\.? ?|\\boxed\{{)?\Z"
)
_SYMBOLS = r"[\w()\[\]{}\\.+*/^×√∛π-]"
_SYMBOLS_BEFORE = re.compile(rf"(?<!{_SYMBOLS}){_SYMBOLS}*+\Z", re.ASCII)
_SYMBOLS_AFTER = re.compile(rf"{_SYMBOLS}*", re.ASCII)
_FORMULA = re.compile(r"[√∛π^]|/[(#]|\)/|#\*[a-z]\b|\\(?:overline|bar|dot|binom|log|ln|sin|cos|tan)|sqrt")
_MONTH = r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_DAY_AND_MONTH = re.compile(rf"\b(?:{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY}),? \Z", re.IGNORECASE)
_BETWEEN = re.compile(rf"\b[Bb]etween {_CURRENCY}?({_DECIMAL})%? and {_CURRENCY}?\Z")
_CHANGE = re.compile(r"\b(?:from|round|add)", re.IGNORECASE)
_VERSION = re.compile(r"\b(?:v|version )\Z", re.IGNORECASE)
_HALF_OF_DAY = re.compile(r" ?([ap])\.?m\b", re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"(?:\A|[\n=#] ?|[A-Za-z]: ?| is )\$?([1-9]\d{0,17})[ .\n]*+\Z", re.ASCII)
_LAST_DIGIT = re.compile(r"(?s:.*)[\d¼-¾⅐-⅞₀-₉]")
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){2,}")
_FOOTNOTE = re.compile(r"^\[\^\w++\]:.*|\[\^\w++\]|【[^【】†]*+†[^【】]*+】|\[cite: ?[\d, ]++\]", re.MULTILINE)
# `[1]` cites a source if it closely follows a number. Elsewhere, as in `it is [7]`, it may be the answer.
_CITATION = re.compile(
    r"(\d[%*]{0,3}(?: (?!(?:is|are|was|be|equals|gives|makes|get|it|to|or|and|of)\b)[A-Za-z]++){0,2}(?:(?<!^\d)\.)?)"
    r"(?> ?[\[【]\d\d?[\]】](?:\([^\s()]*+\))?)++",
    re.MULTILINE,
)
_UNIT_POWER = re.compile(r"(\d ?(?:[A-Za-z]{1,3}/)?(?:[cdkm]?m|ft|yd|(?<=/)s))[23]\b")
_CHEMICAL = re.compile(
    r"\b(?:(?>(?:C[alu]?|Na?|Fe|Mg|Si?|[HO])(?>\d\d?|\}?_(?:\d|\{\d\d?\}))?+){2,12}+e?|[HNO]2)(?!\w|[.,]\d)"
)
_ONE_NUMBER = re.compile(r"\D*+\d++\D*+")
_GAP = re.compile(r"\d(\D*+)\Z")
_SECOND_VALUE = re.compile(r"(?:[,;]|\band|\bor) ?\$?(?!answer|total|result)\w+ ?[=:]", re.IGNORECASE)
_JOINING_WORD = re.compile(
    r"and|or|in|by|(?:year|month|week|day|hour|hr|minute|min|lb|pound|dollar)s?|f(?:oo|ee)?t", re.IGNORECASE
)
_CONCLUSION = re.compile(r"[=≈:#→：。]|[.!?] |>>|->")
_CONTEXT = 60
"""How many characters on each side of a number are searched for its sign, its date or its formula."""


def last_number(text: str) -> WrittenNumber | None:
    """Return the last number in the text, or None if it has none."""
    # A shortcut for the speed goal on 100,000 cases: most answers end as in `A: 18`.
    if whole := _WHOLE_NUMBER.search(text, max(len(text) - 24, 0)):
        return WrittenNumber(whole[1], int(whole[1]))
    if not (found := _last_chain(text)):
        return None
    if formula := _formula(*found):
        return WrittenNumber(formula, None)
    return _read(*found)


def ends_in_several_numbers(text: str) -> bool:
    """True if the last number is one of several, as in `(1, 4)` or `1h30`, and not the result of those before it."""
    if _ONE_NUMBER.fullmatch(text, text.rfind("\n") + 1) or not (found := _last_chain(text)):
        return False
    before = _SYMBOLS_BEFORE.sub("", found[0]) if _formula(*found) else found[0]
    if not (gap := _GAP.search(_BETWEEN.sub("", _DAY_AND_MONTH.sub("", before)))):
        return False
    if _SECOND_VALUE.search(gap[1]):  # as in `x = 1, y = 4`
        return True
    # Any other word makes a sentence, such as `After 3 days she has 18.`
    words = re.findall(r"[^\W\d_]{2,}", gap[1])
    return all(map(_JOINING_WORD.fullmatch, words)) and not _CONCLUSION.search(gap[1])


def _last_chain(text: str) -> tuple[str, str, str] | None:
    """Return the last number and those joined to it, between the text before and after them on their line."""
    if not (last_digit := _LAST_DIGIT.match(text := _without_labels(text))):
        return None
    end = last_digit.end()
    text = plain_math(text[max(text.rfind("\n", 0, end), end - 2 * MAX_DIGITS, 0) : end + _CONTEXT])
    if not (chains := list(_CHAIN.finditer(text))):
        return None
    start, end = chains[-1].span()
    return text[max(start - _CONTEXT, 0) : start], text[start:end], text[end : end + _CONTEXT]


def _without_labels(text: str) -> str:
    """Drop the digits that are no numbers: those of citations, of units such as `m2`, and of formulas such as `CO2`."""
    if "[" in text or "【" in text:
        text = _CITATION.sub(r"\1", _FOOTNOTE.sub("", text))
    return _CHEMICAL.sub("", _UNIT_POWER.sub(r"\1", text)) if re.search(r"\d(?<=[A-Za-z_{]\d)", text) else text


def _formula(before: str, chain: str, after: str) -> str | None:
    """Return the formula that the number is part of, such as `2√3` or `(x+1)/2`, or None if it stands alone."""
    start, end = (found[0] if found else "" for found in (_SYMBOLS_BEFORE.search(before), _SYMBOLS_AFTER.match(after)))
    if not _FORMULA.search(f"{start}#{end}"):
        return None
    formula = re.sub(r"\\boxed|\\[()\[\]]|[{}]", "", start + chain + end).rstrip(".")
    return re.sub(r"\((\w|√?\d*π?)\)", r"\1", formula)


def _read(before: str, chain: str, after: str) -> WrittenNumber:
    sign = "-" if _SIGN.search(before) else ""
    if _DOTTED_THOUSANDS.fullmatch(chain) and not _VERSION.search(before):
        chain = chain.replace(".", "")
    parts = [re.sub("[, '_]", "", part) for part in _DECIMALS.findall(chain)]
    # The shape is the chain with `#` for each number, such as `#/#`.
    shape = re.sub(rf"%|{_CURRENCY}|(?<!#) | (?!#)", "", _DECIMALS.sub("#", chain))
    if shape in ("#to#", "#to-#") and _CHANGE.search(before[-25:]):  # as in "it rose from 5 to 10"
        return _read(shape[3:-1], parts[-1], after)
    if shape == "#" and (between := _BETWEEN.search(before)):
        return _read("", f"{between[1]}-{parts[0]}", after)
    shape = re.sub("to|--|[~—]", "-", shape.replace("outof", " out of ").replace("and", " "))
    text = sign + shape.replace("#", "{}").format(*parts)
    if len(text) > MAX_DIGITS or _VERSION.search(before):
        return WrittenNumber(text, None)
    numbers = [Fraction(Decimal(part)) for part in parts]
    if _is_sequence(shape, parts, numbers):
        return WrittenNumber(text, numbers[-1], text)
    if (value := _evaluate(shape, numbers)) is None:
        half = _HALF_OF_DAY.match(after) if ":" in shape else None
        return WrittenNumber(text, None, f"{half[1].lower()}m" if half else "")
    return WrittenNumber(text, -value if sign else value, _date_of_year(before, text))


def _is_sequence(shape: str, parts: list[str], numbers: list[Fraction]) -> bool:
    """True for separate numbers such as `16-3` or `1,2,3`. False for a range like `3-16`, or a decimal like `3,5`."""
    if shape == "#-#":
        return numbers[0] > numbers[1] and not re.match(r"0\d", parts[1])
    if shape == "# out of #":
        return True
    return set(shape) == {"#", ","} and "." not in parts[0] and (len(parts) > 2 or len(parts[1]) > 3)


def _evaluate(shape: str, numbers: list[Fraction]) -> Fraction | None:
    """Return the value of a number, a fraction, a mixed number or a power, and None for any other shape."""
    sign = -1 if shape.endswith("-#") else 1
    match shape.replace("/-", "/").replace("^-", "^"), numbers:
        case "#", [number]:
            return number
        case "#/#", [numerator, denominator] if denominator:
            return sign * numerator / denominator
        case "# #/#", [whole, numerator, denominator] if numerator < denominator:
            return whole + sign * numerator / denominator
        case "#^#" | "#×#^#", [*factor, base, power] if power.denominator == 1 and power < 1000:
            if not 0 < base.numerator * base.denominator < 1e40:  # The power could have millions of digits.
                return None
            return (factor[0] if factor else 1) * base ** int(sign * power)
    return None


def _date_of_year(before: str, year: str) -> str:
    found = _DAY_AND_MONTH.search(before) if len(year) == 4 else None
    moment = parse_datetimes(found[0].replace(" of ", " ") + year).get(DAY_FIRST) if found else None
    return moment.date().isoformat() if moment else ""
