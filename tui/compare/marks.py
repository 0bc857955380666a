"""Verdicts and changes: a symbol, a word and a colour, always together."""

from rich.text import Text

from evaltrail.engine.frontend import CHANGE_WORDS

_MARKS = {
    "better": ("▲", "green"),
    "worse": ("▼", "red"),
    "inconclusive": ("≈", ""),
    "changed": ("◆", "cyan"),
    "improved": ("▲", "green"),
    "regressed": ("▼", "red"),
    "would_regress": ("▽", "red"),
    "flaky": ("~", "yellow"),
    "erred": ("!", "yellow"),
    "unchanged": ("=", "dim"),
    "unscored": ("·", "dim"),
    "only_first": ("−", "magenta"),
    "only_second": ("+", "magenta"),
}


def style_of(kind: str) -> str:
    return _MARKS[kind][1]


def change_mark(kind: str, words: str | None = None) -> Text:
    """`kind` is a verdict or a case's change."""
    symbol, style = _MARKS[kind]
    known: dict[str, str] = {str(change): word for change, word in CHANGE_WORDS.items()}
    return Text.assemble((f"{symbol} {known.get(kind, kind) if words is None else words}".rstrip(), style))


def signed_figure(figure: str) -> Text:
    """A change in the pass rate, coloured by its sign."""
    return Text.assemble((figure, {"+": "bold green", "−": "bold red"}.get(figure[:1], "dim")))
