"""Finds the git commits that changed the rows of a source or an imported file.

Commits are looked up by key. `("row", KEY)` stands for a row being added or removed, `("row", KEY, COLUMN_ID)` for
one of its values, `("row", KEY, CHECK, *SETTING)` for a setting of one of its checks, and `("column", COLUMN_ID)` for
the type that the rows imply for a column.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from evaltrail.domain.history.commits import Credit, combine_credits
from evaltrail.domain.suite.checks import check_name, with_ids
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.suite.model import Column, Source
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.editing.authorship.file_blame import Blamer, Lookup
from evaltrail.engine.editing.authorship.files_read import files_of
from evaltrail.engine.sources.loading import LoadedSource, tested_columns


@dataclass(frozen=True)
class ReadTable:
    """A loaded source that can find the git commits that changed its rows. It implements `TableRead`."""

    loaded: LoadedSource

    @property
    def source(self) -> Source:
        return self.loaded.source

    def filled(self, columns: Sequence[Column]) -> set[str]:
        return {column.id for column, _ in self.loaded.mappings(columns)}

    def credits(
        self,
        blamer: Blamer,
        source: Source,
        columns: Sequence[Column] | None,
        keys: Collection[Place],
        since: str | None,
    ) -> dict[Place, Credit]:
        return table_credits(blamer, source, columns, keys, since, self.loaded)


def table_credits(
    blamer: Blamer,
    source: Source,
    columns: Sequence[Column] | None,
    keys: Collection[Place],
    since: str | None,
    loaded: LoadedSource | None = None,
) -> dict[Place, Credit]:
    """Return the git commits after commit `since` that changed each of `keys`: a row, a cell or a column's type.

    If `columns` is None, every commit that changed one of the source's files is listed for every key.
    """

    def parse(link: str | None, content: bytes, path: str) -> Lookup:
        with TemporaryDirectory() as folder:
            (copy := Path(folder) / PurePath(path).name).write_bytes(content)
            old, tested = _with_file(source, link, copy), tested_columns(source, columns or ())
            with LoadedSource(old, blamer.repository.root, None, tested, lenient=True) as version:
                return _lookup_in(version, columns or (), keys)

    current = _lookup_in(loaded, columns, keys) if loaded and columns is not None else None
    found: dict[Place, list[Credit]] = {}
    for link, file in files_of(source).items():
        own = [key for key in keys if link is None or columns is None or _link_of(source, key) == link]
        for key, credit in blamer.blame(
            file, own, since, None if columns is None else partial(parse, link), current
        ).items():
            found.setdefault(key, []).append(credit)
    # If one of a value's files had no commit to name, then the commits of its other files aren't the whole story.
    return {key: combine_credits([each for each in own if not each.commits] or own) for key, own in found.items()}


def _link_of(source: Source, key: Place) -> str | None:
    link: str | None = (source.columns or {}).get(key[-1], {}).get("link")
    return link


def _with_file(source: Source, link: str | None, file: Path) -> Source:
    """Return the source with `file` in place of its own file, or in place of the file of `link`."""

    def redirect(table: dict[str, Json]) -> dict[str, Json]:
        return table | {"path" if table.get("path") else "database": str(file)}

    if link is None:
        return replace(source, options=redirect(source.options))
    links = source.options["links"]
    return replace(source, options=source.options | {"links": links | {link: redirect(links[link])}})


def _lookup_in(loaded: LoadedSource, columns: Sequence[Column], keys: Collection[Place]) -> Lookup:
    mappings = {column.id: mapping for column, mapping in loaded.mappings(columns)}
    values: dict[Place, Json] = {("column", id): mapping.type for id, mapping in mappings.items()}
    wanted = {key[1] for key in keys if key[0] == "row"}
    checks: dict[Place, Json] = {}
    for row in loaded.rows.every() if wanted else ():
        if row.key in wanted:
            values["row", row.key] = True
            values |= {("row", row.key, id): mapping.read(row) for id, mapping in mappings.items()}
            checks |= {("row", row.key, check_name(each)): each for each in with_ids(row.checks or ())}

    def lookup(key: Place) -> Json:
        if (check := checks.get(key[:3])) is None:
            return values.get(key)
        setting = check
        for step in key[3:]:
            setting = setting.get(step) if isinstance(setting, dict) else None
        # A setting that the row leaves out, such as an input with a default column, came with its check.
        return [check["kind"], setting]

    return lookup
