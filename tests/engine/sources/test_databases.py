import os
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime

import pytest

from evaltrail.engine import Refused, SourceSpec, Workspace


@pytest.fixture
def workspace(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop #1.db")) as db:
        db.executescript("create table t(id, note, price, raw); insert into t values (1, '50% :off', 1.5, x'ff00')")
    with Workspace(tmp_path, search=False) as workspace:
        workspace.suites.create("s")
        yield workspace


@pytest.fixture
def postgres(monkeypatch):
    if not (url := os.environ.get("EVALTRAIL_TEST_POSTGRES")):
        pytest.skip("EVALTRAIL_TEST_POSTGRES does not hold the URL of a PostgreSQL database")
    monkeypatch.setenv("SHOP_URL", url)
    return url


def queried(workspace, query, **where):
    workspace.sources.add("s", SourceSpec(name="q", query=query, **where or {"database": "shop #1.db"}))
    return [case.values for case in workspace.cases.list("s")]


@pytest.mark.parametrize("where", [{}, {"database_env": "SHOP_URL"}])
def test_a_query_gives_typed_rows(workspace, where):
    (workspace.folder / ".env").write_text("SHOP_URL='sqlite:///shop #1.db'")
    found = queried(workspace, "select * from t where note like '%:off';", **where)
    assert found == [{"id": 1, "note": "50% :off", "price": 1.5, "raw": "/wA="}]
    assert not workspace.sources.sync("s").changed


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("delete from t returning id", "readonly"),
        ("drop table t", "readonly"),
        ("select 1; drop table t", "one statement"),
        ("vacuum into '{folder}/copy.db'", "attached"),
        ("select * from tt", "no such table: tt"),
        ("select id, id from t", '2 columns named "id"'),
        ("-- nothing", "selects nothing"),
    ],
)
def test_a_query_only_reads(workspace, query, said):
    def files():
        return {file.name: file.read_bytes() for file in workspace.folder.glob("*.db")}

    before = files()
    with pytest.raises(Refused, match=said) as refusal:
        queried(workspace, query.format(folder=workspace.folder))
    assert (refusal.value.field, files()) == ("query", before)


@pytest.mark.parametrize(
    ("where", "url", "said"),
    [
        ({"database": "gone.db"}, "", "no file gone.db"),
        ({"database": "nosuch://me:s3cret@127.0.0.1/x"}, "", "not a URL"),
        ({"database_env": "nosuch://me:s3cret@127.0.0.1/x"}, "", "not the name of a variable"),
        ({"database_env": "SHOP_URL"}, "", "SHOP_URL is not set"),
        ({"database_env": "SHOP_URL"}, "s3cret", "does not hold a database URL"),
        ({"database_env": "SHOP_URL"}, "nosuch://me:a@s3cret@127.0.0.1/x", "%40"),
        ({"database_env": "SHOP_URL"}, "nosuch://me:s3cret@127.0.0.1/x", "nosuch"),
    ],
)
def test_a_database_that_cannot_be_opened_is_refused_without_its_password(workspace, monkeypatch, where, url, said):
    monkeypatch.setenv("SHOP_URL", url)
    with pytest.raises(Refused, match=said) as refusal:
        queried(workspace, "select 1", **where)
    assert "s3cret" not in str(refusal.value) and not (workspace.folder / "gone.db").exists()


def test_postgres_values_keep_their_meaning(workspace, postgres):
    query = """select 19.90::numeric(6, 2) price, 12::numeric whole, 0.12345678901234567890123 exact,
        timestamptz '2026-01-05 10:30+01' seen, date '2026-01-05' due, '{"a": [1, null]}'::jsonb meta,
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid id, array[1.5, 2]::numeric[] sizes, '\\xff00'::bytea raw,
        interval '90 minutes' took, true paid, '50% :off' note;"""
    assert queried(workspace, query, database_env="SHOP_URL") == [
        {
            "price": 19.9,
            "whole": 12,
            "exact": "0.12345678901234567890123",
            "seen": datetime(2026, 1, 5, 9, 30, tzinfo=UTC),
            "due": date(2026, 1, 5),
            "meta": {"a": [1, None]},
            "id": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
            "sizes": [1.5, 2],
            "raw": "/wA=",
            "took": "PT1H30M",
            "paid": True,
            "note": "50% :off",
        }
    ]
    assert not workspace.sources.sync("s").changed
    assert not any(postgres.encode() in file.read_bytes() for file in (workspace.root / ".evaltrail").iterdir())


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("create table evaltrail_written(a int)", "failed"),
        ("select 1; commit; create table evaltrail_written(a int)", "failed"),
        ("select * from evaltrail_written", "does not exist"),
    ],
)
def test_postgres_is_only_read(workspace, postgres, query, said):
    with pytest.raises(Refused, match=said):
        queried(workspace, query, database_env="SHOP_URL")
    check = "select to_regclass('evaltrail_written') is null untouched, current_setting('transaction_read_only') ro"
    assert queried(workspace, check, database_env="SHOP_URL") == [{"untouched": True, "ro": "on"}]
