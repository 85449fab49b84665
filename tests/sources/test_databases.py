import logging
import os
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import asknown as ak
from asknown.sources import _databases, _sql
from tests.sources.helpers import changes, series
from tests.sources.histories import assert_same, ingest_command, refused, status

psycopg = pytest.importorskip("psycopg")
adbc = pytest.importorskip("adbc_driver_postgresql.dbapi")

SALES = """
    CREATE TABLE sales (shop text, period date, released_at date, value double precision);
    INSERT INTO sales VALUES
        ('a', '2024-01-01', '2024-02-05', 1), ('b', '2024-01-01', '2024-02-05', 2),
        ('a', '2024-01-01', '2024-03-05', 1.5), ('a', '2024-02-01', '2024-03-05', 3)
"""
SPEC = {"keys": ["shop"], "frequency": "M"}


class Database:
    def __init__(self, url):
        self.url = url

    def connect(self):
        system, _, path = self.url.partition(":///")
        return (
            {"sqlite": sqlite3, "duckdb": duckdb}[system].connect(path) if path else psycopg.connect(self.url)
        )

    def run(self, script):
        with closing(self.connect()) as connection:
            for statement in script.split(";"):
                connection.execute(statement)
            connection.commit()

    def entry(self, query="SELECT * FROM sales;", **fields):
        return {"sql": self.url, "query": query, **SPEC, **fields}


@pytest.fixture(params=["postgresql", "sqlite", "duckdb"])
def database(request, tmp_path):
    is_served = request.param == "postgresql"
    url = request.getfixturevalue("postgresql") if is_served else f"{request.param}:///{tmp_path}/a b.db"
    (database := Database(url)).run(SALES)
    return database


on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def fetched(monkeypatch):
    """The size of each part that a reader takes from a database."""
    sizes = []

    def counted(*arguments):
        for table in _databases.fetch(*arguments):
            sizes.append(len(table))
            yield table

    monkeypatch.setattr(_sql, "fetch", counted)
    return sizes


def assert_holds_the_sales(store):
    assert series(store, "x", "2024-03-04", shop="a") == {"2024-01-01": 1}
    assert series(store, "x", shop="a") == {"2024-01-01": 1.5, "2024-02-01": 3}
    assert series(store, "x", shop="b") == {"2024-01-01": 2}


def test_a_url_a_connection_and_the_command_read_alike(database, store, other):
    store.ingest("x", ak.sources.sql(database.url, "SELECT * FROM sales"), **SPEC)
    assert_holds_the_sales(store)
    with closing(database.connect()) as connection:
        assert store.ingest("x", ak.sources.sql(connection, "SELECT * FROM sales")).unchanged == 4
        assert connection.execute("SELECT 1").fetchone() == (1,)
    assert ingest_command(other, database.url, "--query", "SELECT * FROM sales", "--key=shop") == 0
    assert_same(store, other)


def test_a_bad_query_is_a_clear_error(database, store):
    with refused(store, "the query on .*absent"):
        store.ingest("x", ak.sources.sql(database.url, "SELECT * FROM absent"))
    with refused(store, "the query on .*absent"):
        status(store, database.entry("SELECT * FROM absent"))


@pytest.mark.parametrize("system", ["sqlite", "duckdb"])
def test_a_mistyped_path_creates_no_database(store, tmp_path, system):
    with refused(store, "typo.db"):
        store.ingest("x", ak.sources.sql(f"{system}:///{tmp_path}/typo.db", "SELECT 1"))
    assert not (tmp_path / "typo.db").exists()


def test_a_plan_fetches_only_the_days_that_changed(database, store, other, fetched):
    def run(script=None):
        if script:
            database.run(script)
        fetched.clear()
        return status(store, database.entry()), sum(fetched)

    assert [run(), run()] == [("updated", 4), ("current", 0)]
    assert run("INSERT INTO sales VALUES ('a', '2024-03-01', '2024-04-05', 4)") == ("updated", 1)
    assert run("INSERT INTO sales VALUES ('c', '2023-12-01', '2024-01-05', 5)") == ("updated", 1)
    # The count and the times of this day stay as they were.
    assert run("UPDATE sales SET shop = 'd' WHERE shop = 'c'") == ("updated", 1)
    assert run() == ("current", 0)
    assert store.describe("x").version == 4
    assert not store.ingest("x", ak.sources.sql(database.url, "SELECT * FROM sales")).committed


@on_postgresql
def test_a_row_that_commits_late_is_not_missed(database, store):
    with database.connect() as slow:
        slow.execute("INSERT INTO sales VALUES ('c', '2024-01-01', '2024-02-05', 7)")
        status(store, database.entry())
        assert_holds_the_sales(store)
    assert status(store, database.entry()) == "updated"
    assert series(store, "x", "2024-02-05", shop="c") == {"2024-01-01": 7}


@on_postgresql
def test_a_row_that_commits_during_a_run_is_not_missed(database, store, monkeypatch):
    def fetch_and_then_commit(*arguments):
        yield from _databases.fetch(*arguments)
        database.run("INSERT INTO sales VALUES ('c', '2024-01-01', '2024-02-05', 7)")

    with monkeypatch.context() as patch:
        patch.setattr(_sql, "fetch", fetch_and_then_commit)
        status(store, database.entry())
    assert status(store, database.entry()) == "updated"
    assert series(store, "x", shop="c") == {"2024-01-01": 7}


def test_a_row_that_is_rewritten_is_a_conflict_until_the_user_accepts_it(database, store):
    status(store, database.entry())
    database.run("UPDATE sales SET value = 9 WHERE shop = 'b'")
    for _ in range(2):
        with refused(store, "conflict"):
            status(store, database.entry())
    assert status(store, database.entry(), on_conflict="last") == "updated"
    assert series(store, "x", shop="b") == {"2024-01-01": 9}


def test_a_snapshot_is_fetched_whole(database, store, fetched):
    entry = database.entry(snapshot="dataset", shrinks=True)
    status(store, entry)
    database.run("INSERT INTO sales VALUES ('c', '2024-02-01', '2024-03-05', 4)")
    fetched.clear()
    status(store, entry, on_conflict="last")
    assert sum(fetched) == 3
    assert store.as_of().read("x")["value"].tolist() == [1.5, 3, 4]


def test_rows_dated_by_a_delay_are_grouped_by_period(database, store, fetched):
    query = 'SELECT shop, period AS "the ""month""", value FROM sales WHERE value > 1 -- no first release'
    entry = database.entry(query, delay="5d", rename={'the "month"': "observed_at"})
    status(store, entry)
    database.run("INSERT INTO sales VALUES ('it''s', '2024-03-01', NULL, 4)")
    assert status(store, entry) == "updated"
    assert sum(fetched) == 3 + 1


def test_increments_are_added_up_from_all_rows(database, store):
    query = "SELECT period, released_at AS report_date, value FROM sales WHERE shop = 'a'"
    entry = database.entry(query, keys=[], reader="triangle", options={"cumulative": False})
    status(store, entry)
    database.run("INSERT INTO sales VALUES ('a', '2024-01-01', '2024-04-05', 10)")
    status(store, entry)
    assert [value for _, _, value in changes(store, "x")] == [1, 2.5, 12.5, 3]


def test_closing_a_row_fetches_no_other_row_of_its_first_day(database, store, fetched):
    database.run("""
        CREATE TABLE dim (id int, tier text, is_current boolean, valid_from date, valid_to date);
        INSERT INTO dim VALUES (1, 'a', true, '2024-01-01', '9999-12-31'), (2, 'a', true, '2024-01-01', NULL),
            (3, 'a', true, '2024-01-01', '9999-12-31')
    """)
    entry = {"sql": database.url, "query": "SELECT * FROM dim"}
    status(store, entry)
    database.run("""
        UPDATE dim SET valid_to = '2024-02-01', is_current = false WHERE id = 1;
        INSERT INTO dim VALUES (4, 'b', true, '2024-03-01', '9999-12-31')
    """)
    assert status(store, entry) == "updated"
    assert sum(fetched) == 3 + 2
    assert store.as_of().read("x")["id"].tolist() == [2, 3, 4]


@on_postgresql
@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_infinity_is_an_open_end(database, store, kind):
    query = f"SELECT 1 AS id, '2024-01-01'::{kind} AS valid_from, 'infinity'::{kind} AS valid_to"
    status(store, {"sql": database.url, "query": query, "timezone": "UTC"})
    assert store.as_of().read("x")["member"].tolist() == [True]


@on_postgresql
@pytest.mark.parametrize("driver", [adbc, psycopg], ids=["adbc", "psycopg"])
def test_postgresqls_own_types(database, store, driver):
    uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    query = f"""SELECT '{uuid}'::uuid AS id, 1.50::numeric AS price, 3::int2 AS n,
        '2024-01-01 08:00+01'::timestamptz AS released_at"""
    with driver.connect(database.url) as connection:
        store.ingest("x", ak.sources.sql(connection, query), keys="id", frequency="records")
    assert store.as_of("2024-01-01T07:00Z").read("x").to_dict("records") == [
        {"id": uuid, "price": 1.5, "n": 3}
    ]
    assert store.describe("x").first_release == pd.Timestamp("2024-01-01T07:00Z")


@on_postgresql
def test_money_is_not_taken_for_its_cents(database, store):
    def ingest(price):
        query = f"SELECT {price} FROM (SELECT 12.34::money AS price) AS prices"
        store.ingest("x", ak.sources.sql(database.url, query), frequency="records", released_at="2024-01-01")

    with refused(store, "Select price::numeric"):
        ingest("price")
    ingest("price::numeric")
    assert store.as_of().read("x")["price"].tolist() == [12.34]


@on_postgresql
@pytest.mark.parametrize("driver", [None, psycopg], ids=["adbc", "psycopg"])
def test_rows_come_in_parts_and_a_lost_connection_commits_none(database, store, fetched, monkeypatch, driver):
    monkeypatch.setattr(_databases, "_FETCHED_ROWS", 5000)
    rows = """
        SELECT n % 10001 AS id, {} AS v, repeat('x', 2000) AS padding,
            date '2024-01-01' + n / 10001 AS valid_from, date '2024-01-02' + n / 10001 AS valid_to
        FROM generate_series(0, 20001) AS n
    """

    def ingest(value):
        with closing(psycopg.connect(database.url)) as connection:
            query = ak.sources.sql(connection if driver else database.url, rows.format(value))
            return store.ingest("x", ak.sources.scd2(query), drop="padding")

    with refused(store, "terminating connection|server closed"):
        ingest("CASE WHEN n = 15000 THEN pg_terminate_backend(pg_backend_pid())::int ELSE n END")
    assert 0 < sum(fetched) <= 15_000
    report = ingest("n")
    assert (report.new, report.revised, report.withdrawn) == (10_001, 10_001, 10_001)
    assert max(fetched) <= 10_000


@on_postgresql
def test_the_password_reaches_no_message_file_or_log(database, store, monkeypatch, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    secrets = [os.environ["PGPASSWORD"], "mistyped"]
    status(store, database.entry())
    monkeypatch.setenv("PGPASSWORD", secrets[1])
    with pytest.raises(ak.AsknownError, match="password authentication failed") as failure:
        status(store, database.entry())
    seen = "".join([*traceback.format_exception(failure.value), caplog.text, *capfd.readouterr()]).encode()
    seen += b"".join(path.read_bytes() for path in Path(store.path).rglob("*") if path.is_file())
    assert [secret for secret in secrets if secret.encode() in seen] == []


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:1/db",
        "postgresql://me@127.0.0.1:1/db?password=hunter2",
        "postgresql+psycopg://me:hunter2@127.0.0.1:1/db",
        "host=127.0.0.1 port=1 password=hunter2",
    ],
)
def test_a_password_in_a_url_is_refused_and_not_repeated(store, capsys, url):
    for attempt in (
        lambda: ak.sources.sql(url, "SELECT 1"),
        lambda: status(store, {"sql": url, "query": "SELECT 1"}),
    ):
        with pytest.raises(ak.InputError, match="PGPASSWORD") as failure:
            attempt()
        assert "hunter2" not in str(failure.value)
    assert ingest_command(store, url, "--query", "SELECT 1") == 1
    assert "hunter2" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"sql": "sqlite:///a.db", "query": "SELECT 1", "password": "hunter2"}, "PGPASSWORD"),
        ({"connection": "postgresql://me:hunter2@127.0.0.1:1/db"}, "PGPASSWORD"),
        ({"delta": "a", "options": {"storage_options": {"aws_secret_access_key": "hunter2"}}}, "environment"),
        ({"sql": "sqlite:///a.db"}, "go together"),
        ({"sql": "oracle://127.0.0.1:1/db", "query": "SELECT 1"}, "open ADBC or DB-API"),
        ({"sql": "sqlite:///a.db", "query": "SELECT 1", "path": "a.csv"}, "exactly one"),
        ({"git": "a", "path": ["a.csv", "b.csv"]}, "one file"),
        ({"delta": "a", "reader": "scd2"}, "reader does not go"),
    ],
)
def test_a_bad_entry_is_refused(store, entry, message):
    with pytest.raises(ak.InputError, match=message) as failure:
        status(store, entry)
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_databases_path_starts_from_the_plan(database, store, tmp_path):
    plan = tmp_path / "sources.toml"
    plan.write_text('[datasets.x]\nsql = "sqlite:///a b.db"\nquery = "SELECT * FROM sales"\nkeys = ["shop"]')
    store.backfill(plan)
    assert_holds_the_sales(store)
