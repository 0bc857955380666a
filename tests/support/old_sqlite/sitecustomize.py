"""Makes SQLite 3.30 stand in for a default build of 3.31, which conda-forge lacks. See .ci/with-old-sqlite."""

import sqlite3

_connect = sqlite3.connect


def connect(*args, **kwargs):
    db = _connect(*args, **kwargs)
    db.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
    return db


sqlite3.connect = connect
sqlite3.sqlite_version_info = (3, 31, 0)
