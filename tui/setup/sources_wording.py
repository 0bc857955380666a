"""A source in words, for Setup's list and preview."""

from evaltrail.engine import SourceSpec, SuiteView, TableSpec
from evaltrail.tui.setup.sources_mappings import spell_feed
from evaltrail.tui.setup.sources_tables import spell_join
from evaltrail.tui.setup.wording import Blocks


def rows_line(table: TableSpec) -> str:
    return table.path or f"{table.database or table.database_env} · {' '.join((table.query or '').split())}"


def source_blocks(suite: SuiteView, source: SourceSpec) -> Blocks:
    yield "Rows", _settings(source)
    for name, link in source.links.items():
        yield f"Link {name}, to {'a set' if link.many else 'one row'}", [*_settings(link), f"on {spell_join(link.on)}"]
    feeds = [f"{name} ← {spell_feed(feed.written(), source.links)}" for name, feed in (source.columns or {}).items()]
    yield "Columns", feeds or ["Each field feeds the column of its name."]
    yield "Cases", ["They follow the rows, so they are read-only. s reads the rows again, as every run does."]


def _settings(table: TableSpec) -> list[str]:
    return [f"{key} = {value}" for key, value in table.written().items() if key in TableSpec.model_fields]
