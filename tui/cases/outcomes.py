"""The part of the Cases tab that shows each case's outcomes over runs, and filters the cases by them."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from evaltrail.domain.results.case_history import PATTERNS, STRIP_LENGTH, CaseHistory, Pattern, pattern_words
from evaltrail.domain.results.figures import DASH
from evaltrail.engine import CaseView
from evaltrail.presentation.case_strips import strip, strip_line
from evaltrail.presentation.literal import one_line
from evaltrail.tui.base.cycling import next_item
from evaltrail.tui.rendering.target_names import shortened_names
from evaltrail.tui.widgets.background import BackgroundReader
from evaltrail.tui.widgets.listing import Cell, Column, Listing
from evaltrail.tui.widgets.tabbed_page import Tab

_MAX_COLUMNS = 2
"""The most targets that get a column. The preview has them all."""
_CACHED_CASES = 2_000


class CaseOutcomes:
    """Holds the chosen pattern and target, and reads strips a page at a time. `on_change` shows the list again."""

    def __init__(self, tab: Tab, on_change: Callable[[], None]) -> None:
        self._tab, self._on_change = tab, on_change
        self.pattern: Pattern | None = None
        self.target: str | None = None
        self._version: Hashable = None
        self._has_runs = False
        self._histories: dict[str, list[CaseHistory]] = {}
        self._finder: BackgroundReader[list[str]] = BackgroundReader(tab, on_change)

    def reset(self, version: Hashable, *, has_runs: bool) -> None:
        self._version, self._has_runs, self._histories = version, has_runs, {}
        self.target = self.target if self.target in self._names else None

    @property
    def _names(self) -> list[str]:
        return [target.name for target in self._tab.suite.targets]

    @property
    def _shown(self) -> list[str]:
        if not self._has_runs:
            return []
        return [self.target] if self.target else self._names[:_MAX_COLUMNS]

    @property
    def title(self) -> str:
        return " ".join(filter(None, [pattern_words(self.pattern), self.target and f"on {self.target}"]))

    @property
    def keys(self) -> str:
        return "o outcomes · w why" if self._has_runs else ""

    def next_pattern(self) -> None:
        if self._has_runs:
            self.pattern = next_item([None, *PATTERNS], self.pattern)
            self._on_change()
        else:
            self._tab.app.warn("The cases have no outcomes yet. Press r to run the suite.")

    def clear_pattern(self) -> None:
        self.pattern = None
        self._on_change()

    def next_target(self) -> None:
        if len(self._names) > 1:
            self.target, self._histories = next_item([None, *self._names], self.target), {}
            self._on_change()
        else:
            self._tab.app.warn("There is no other target.")

    @property
    def columns(self) -> list[Column]:
        short = self._short_names(12) if len(self._names) > 1 else {}
        titles = [short.get(name, "outcomes") for name in self._shown]
        return [Column(title, min_width=max(STRIP_LENGTH, cell_len(title))) for title in titles]

    def _short_names(self, width: int) -> dict[str, str]:
        return {name: one_line(short, width) for name, short in shortened_names(self._names, width).items()}

    def cells(self, case: CaseView) -> list[Cell]:
        strips = {each.target: strip(each) for each in self.of(case)}
        return [strips.get(name) or Text(DASH, "dim") for name in self._shown]

    def preview(self, case: CaseView) -> Text:
        if not (histories := self.of(case)):
            return Text()
        short = self._short_names(16)
        names = [short.get(each.target) or one_line(each.target, 16) for each in histories]
        width = max(map(cell_len, names)) + 2 if len(self._names) > 1 else 0
        lines = [
            Text(set_cell_size(name, width)) + strip_line(each) for name, each in zip(names, histories, strict=True)
        ]
        return Text("\n").join([Text.assemble(("Outcomes", "bold"), (" oldest first", "dim")), *lines, Text("\n")])

    def of(self, case: CaseView) -> list[CaseHistory]:
        self._read([case])
        return self._histories.get(case.id, [])

    def _read(self, cases: Sequence[CaseView]) -> None:
        if self._has_runs and any(case.id not in self._histories for case in cases):
            tab, kept = self._tab, self._histories if len(self._histories) < _CACHED_CASES else {}
            name, ids = tab.suite.name, [case.id for case in cases]
            self._histories = kept | tab.workspace.trends.histories(name, ids, target=self.target, at=tab.at)

    def applied(self, listing: Listing[CaseView], text: str, where: Sequence[str]) -> Listing[CaseView]:
        """Return the listing with only the cases that have the pattern, and with each page's strips read at once."""
        if self.pattern:
            listing = self._filtered(listing, self.pattern, text, where)

        def page(offset: int, limit: int) -> Sequence[CaseView]:
            self._read(cases := listing.page(offset, limit))
            return cases

        return replace(listing, page=page)

    def _filtered(
        self, listing: Listing[CaseView], pattern: Pattern, text: str, where: Sequence[str]
    ) -> Listing[CaseView]:
        trends, suite, at = self._tab.workspace.trends, self._tab.suite.name, self._tab.at
        find = partial(trends.find_cases, suite, pattern, target=self.target, at=at)
        found = self._finder.get((pattern, self.target, at), self._version, find)

        @cache
        def ids() -> list[str]:
            return trends.narrow(suite, found or (), text=text, where=where, at=at)

        none = f"No case is {pattern_words(pattern)}.\no tries the next filter, and Esc shows all cases."
        return replace(
            listing,
            count=lambda: len(ids()),
            page=lambda offset, limit: trends.cases(suite, ids()[offset : offset + limit], at=at),
            index_of=lambda id: ids().index(id) if id in ids() else None,
            empty="Reading the cases' outcomes…" if found is None else none,
            pending=found is None,
        )
