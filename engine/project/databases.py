"""Connects to users' databases. A URL may hold a password, so it is never logged or shown."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from evaltrail.domain.errors import Refused
from evaltrail.engine.project.extras import requiring_extra
from evaltrail.engine.project.specs import is_variable_name

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

_EXAMPLE = "postgresql://user:password@host/name"
_SECRET = re.compile("pass|pwd|secret|token|key|odbc", re.IGNORECASE)
_CONNECT_SECONDS = 10


def check_database(database: str | None, variable: str | None) -> None:
    """Raise Refused if `database` is a URL or `variable` isn't a variable name, so that no password gets logged."""
    hint = "Put the URL in a variable or in .env, and give that variable's name as `database_env`."
    if database and "://" in database:
        raise Refused("`database` is a SQLite file, not a URL.", hint, field="database")
    if variable and not is_variable_name(variable):
        raise Refused("`database_env` is not the name of a variable.", hint, field="database_env")


@contextmanager
def reading_sqlite(file: Path, shown: str) -> Iterator[sqlite3.Connection]:
    """Open a user's SQLite file read-only. SQLite errors inside the block are raised as Refused."""
    if not file.is_file():
        raise Refused(f"There is no file {shown}.", "Check its path.", field="database")
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # ATTACH and VACUUM INTO would create files
            yield connection
    except (sqlite3.Error, ValueError) as error:
        field = "database" if getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT") else "query"
        raise Refused(f"{shown} answered: {str(error).rstrip('.')}.", f"Check the {field}.", field=field) from None


def database_url(variable: str, environ: Mapping[str, str], root: Path) -> "URL":
    """Parse the database URL in an environment variable. A SQLite path in the URL is relative to `root`."""
    if not (text := environ.get(variable, "").strip()):
        hint = f"Set it, or add it to .env, with a URL such as {_EXAMPLE}."
        raise Refused(f"The variable {variable} is not set.", hint, field="database_env")
    with requiring_extra("sql", "A database other than a SQLite file"):
        from sqlalchemy import exc, make_url
    try:
        url = make_url(text)
        if "@" in (url.host or ""):  # part of the password was read as the host, which errors show
            raise ValueError
    except (exc.ArgumentError, ValueError):
        hint = f"Write it like {_EXAMPLE}, with %40 for an @ in the password."
        raise Refused(f"{variable} does not hold a database URL.", hint, field="database_env") from None
    if url.drivername == "postgres":  # many providers write this, but SQLAlchemy rejects it
        return url.set(drivername="postgresql")
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(database=str(root / url.database))
    return url


@contextmanager
def connect_database(variable: str, environ: Mapping[str, str], root: Path) -> Iterator["Connection"]:
    """Connect to the database whose URL is in an environment variable. Database errors are raised as Refused."""
    url = database_url(variable, environ, root)
    from sqlalchemy import NullPool, create_engine, exc

    field = "database_env"
    try:
        needs_timeout = "psycopg" in url.get_driver_name() and "connect_timeout" not in url.query
        arguments = {"connect_timeout": _CONNECT_SECONDS} if needs_timeout else {}
        try:
            connection = create_engine(url, poolclass=NullPool, connect_args=arguments).connect()
        except (TypeError, ValueError) as error:  # a setting in the URL that the driver doesn't take
            raise exc.ArgumentError(str(error)) from None
        field = "query"
        with connection:
            yield connection
    except ImportError as error:
        message = f"The database in {variable} needs the driver {error.name!r}."
        raise Refused(message, "Install it beside evaltrail.", field="database_env") from None
    except exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", None) or error.args[0]).strip().partition("\n")[0].rstrip(".")
        hint = "Check its URL, and that it is running." if field == "database_env" else None
        raise Refused(f"The database in {variable} failed: {_masked(reason, url)}.", hint, field=field) from None


def _masked(text: str, url: "URL") -> str:
    given = [value for key, values in url.normalized_query.items() if _SECRET.search(key) for value in values]
    for secret in filter(None, [url.password, *given]):
        text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return text
