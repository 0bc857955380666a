"""Says what `convert` wrote, and what it could not carry over."""

from collections import defaultdict

from rich.text import Text

from evaltrail.domain.text.wording import counted
from evaltrail.engine import Conversion
from evaltrail.presentation.literal import literal

_PLACES_SHOWN = 5


def conversion_text(conversion: Conversion) -> Text:
    counts = {"target": conversion.targets, "case": conversion.cases}
    counts |= {noun: n for noun, n in (("evaluator", conversion.evaluators), ("check", conversion.checks)) if n}
    contents = ", ".join(counted(count, noun) for noun, count in counts.items())
    lines = [literal(f"Wrote {conversion.file}: {contents}.", "bold")]
    lines += [literal(f"• {note}") for note in conversion.notes]
    places = defaultdict(list)
    for each in conversion.unconverted:
        places[each.problem, each.suggestion].append(each.place)
    if places:
        lines += [Text(), literal(f"Not converted ({len(conversion.unconverted):,}):", "bold red")]
    for (problem, suggestion), where in places.items():
        lines += [literal(f"✗ {problem}", "red"), *(literal(f"  {place}", "dim") for place in where[:_PLACES_SHOWN])]
        if more := len(where[_PLACES_SHOWN:]):
            lines.append(literal(f"  and {counted(more, 'more place')}, which --json lists", "dim"))
        lines.append(literal(f"  {suggestion}"))
    if places:
        lines += [Text(), literal("Where a check is missing, an `unconverted` one makes the case an error.")]
    return Text("\n").join(lines)
