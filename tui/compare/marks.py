"""The symbols and colours for a comparison's verdicts and for changes to cases."""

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
    """Return a coloured symbol and caption for `kind`: a comparison's verdict, or the way one case's result changed."""
    symbol, style = _MARKS[kind]
    known: dict[str, str] = {str(change): word for change, word in CHANGE_WORDS.items()}
    return Text.assemble((f"{symbol} {known.get(kind, kind) if words is None else words}".rstrip(), style))


def signed_figure(figure: str) -> Text:
    """Colour a formatted change in pass rate by its sign."""
    return Text.assemble((figure, {"+": "bold green", "−": "bold red"}.get(figure[:1], "dim")))
