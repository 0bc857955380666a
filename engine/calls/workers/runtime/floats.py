"""Reads 16-bit and 32-bit floats as the decimals that they print as.

The 32-bit float nearest to 0.7 is 0.699999988 as a Python float, which would miss a threshold of 0.7.
"""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import Any, NamedTuple


class FloatFormat(NamedTuple):
    bits: int
    """The number of significant bits."""
    min_exponent: int
    """The exponent, as `math.frexp` gives it, of the smallest number that has all of those bits."""
    digits: range
    """The numbers of significant digits to try. The format keeps any decimal that has no more than the first."""

    def shortest(self, value: float) -> float:
        """Return the shortest decimal that this format rounds to `value`, or else `value` itself."""
        if value.is_integer() and abs(value) <= 2**24:  # This may be a count, so 65504 must not become 65500.
            return value
        for digits in self.digits:
            if math.isfinite(decimal := float(f"{value:.{digits}g}")) and self._round(decimal) == value:
                return decimal
        return value

    def _round(self, value: float) -> float:
        step = math.ldexp(1, max(math.frexp(value)[1], self.min_exponent) - self.bits)
        return round(value / step) * step


# Types are known by name, so that no library is imported. Arrow's are `float` and `halffloat`. The widest comes first,
# since the type of a record may name several.
_FORMATS = {
    r"\b(float32|float|f4)\b|^f$": FloatFormat(24, -125, range(6, 10)),
    r"\b(float16|halffloat|f2)\b|^e$": FloatFormat(11, -13, range(1, 6)),
    r"\bbfloat16\b": FloatFormat(8, -125, range(1, 5)),
}


def float_format(array: Any) -> FloatFormat | None:
    """Return the format of the floats in an array, tensor or scalar, or None unless they have 16 or 32 bits."""
    for attribute in ("dtype", "type", "typecode"):
        if (found := getattr(array, attribute, None)) is not None:
            return _named_format(str(found))
    return None


@lru_cache
def _named_format(name: str) -> FloatFormat | None:
    return next((found for pattern, found in _FORMATS.items() if re.search(pattern, name, re.IGNORECASE)), None)
