"""Reads the checks of a table's rows, and binds them to a suite's columns."""

from functools import lru_cache

from evaltrail.domain.errors import within
from evaltrail.domain.text.jsontext import Json, dumps, loads
from evaltrail.engine.editing.binding import Binder
from evaltrail.engine.editing.checks import bind_checks, parse_check, refuse_code
from evaltrail.engine.sources.formats.check_cells import read_cell

_CACHED = 256
"""How many different cells are cached. Many rows tend to have the same checks, and parsing YAML is slow."""


class CheckReader:
    def __init__(self, *, run_code: bool) -> None:
        self._run_code = run_code
        self._read_text = lru_cache(_CACHED)(self._read)

    def __call__(self, cell: Json) -> list[Json]:
        """Return a cell's checks, each written in full."""
        return self._read_text(cell) if isinstance(cell, str) else self._read(cell)

    def _read(self, cell: Json) -> list[Json]:
        checks = []
        for number, written in enumerate(read_cell(cell), 1):
            with within(f"Check {number}"):
                spec = parse_check(written)
                if not self._run_code:
                    refuse_code(spec.kind, spec.transform)
            checks.append(spec.written())
        return checks


class CheckBinder:
    def __init__(self, binder: Binder) -> None:
        self._bind_json = lru_cache(_CACHED)(lambda text: bind_checks(binder, loads(text)))

    def __call__(self, checks: list[Json]) -> list[dict[str, Json]]:
        """Convert a row's checks to their stored form."""
        return self._bind_json(dumps(checks))
