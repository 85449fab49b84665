import datetime as dt
import json
import shutil
import subprocess
import time

import pandas as pd
import pytest

import asknown as ak
from asknown.sources import _waiting_parts
from tests.sources.helpers import changes, write
from tests.sources.histories import (
    assert_any_spelling_loads_alike,
    assert_same,
    assert_shows,
    by_id,
    ingest_command,
    random_tables,
    refused,
    status,
)

SNAPSHOT = """
    id,tier,dbt_valid_from,dbt_valid_to
    1,basic,2024-01-01,2024-01-03
    1,gold,2024-01-03,
    2,basic,2024-01-01,2024-01-05
"""


def tiers(store, cutoff=None):
    frame = store.as_of(cutoff).read("x")
    assert list(frame) == ["id", "tier"]
    return dict(zip(map(int, frame["id"]), frame["tier"], strict=True))


def assert_is_the_snapshot(store):
    assert tiers(store, "2024-01-02") == {1: "basic", 2: "basic"}
    assert tiers(store, "2024-01-04") == {1: "gold", 2: "basic"}
    assert tiers(store, "2024-01-05") == {1: "gold"}


@pytest.mark.parametrize(
    ("header", "arguments"),
    [
        ("dbt_valid_from,dbt_valid_to", {}),
        (
            "dbt_valid_from,dbt_valid_to",
            {"rename": {"dbt_valid_from": "released_at"}, "frequency": "records"},
        ),
        ("released_at,dbt_valid_to", {}),
        ("released_at,valid_to", {}),
        ("Valid From,Valid To", {}),
        ("__START_AT,__END_AT", {}),
        ("start_date,end_date", {"rename": {"start_date": "released_at"}}),
        ("effective_date,end_date", {"rename": {"effective_date": "released_at"}}),
        ("valid_from,expiry_date", {"rename": {"valid_from": "released_at"}}),
    ],
)
def test_an_end_is_a_withdrawal_and_never_a_value(store, tmp_path, header, arguments):
    path = write(tmp_path / "a.csv", SNAPSHOT.replace("dbt_valid_from,dbt_valid_to", header))
    store.ingest("x", path, **arguments)
    assert_is_the_snapshot(store)
    assert "from the start of its validity" in store.describe("x").assumptions[0]
    assert not store.ingest("x", path, **arguments).committed


def test_other_names_are_given_as_options(store, other, tmp_path):
    path = write(tmp_path / "a.csv", SNAPSHOT.replace("dbt_valid_from,dbt_valid_to", "von,bis"))
    with refused(store, 'valid_from="COLUMN"'):
        store.ingest("x", ak.sources.scd2(path))
    assert ingest_command(store, path, "--valid-from", "von", "--valid-to", "bis") == 0
    assert_is_the_snapshot(store)
    status(other, {"path": str(path), "reader": "scd2", "options": {"valid_from": "von", "valid_to": "bis"}})
    assert_same(store, other)


@pytest.mark.parametrize(
    "end", ["9999-12-31", "9999-12-31 23:59:59.9999999", "31/12/9999", "NULL", "infinity"]
)
def test_open_ends(store, tmp_path, end):
    store.ingest("x", write(tmp_path / "a.csv", SNAPSHOT.replace("2024-01-03,\n", f"2024-01-03,{end}\n")))
    assert_is_the_snapshot(store)


def test_files_as_people_save_them(tmp_path):
    assert_any_spelling_loads_alike(tmp_path, SNAPSHOT)


def test_overlaps_are_refused_until_the_keys_tell_the_rows_apart(store, tmp_path):
    rows = "id,shop,tier,valid_from,valid_to\n1,a,basic,2024-01-01,2024-02-01\n1,b,gold,2024-01-15,"
    path = write(tmp_path / "a.csv", rows)
    with refused(store, "row 2 still holds when .*row 3 begins.*keys="):
        store.ingest("x", path)
    store.ingest("x", path, keys=["id", "shop"])
    assert store.as_of("2024-01-20").read("x")["tier"].tolist() == ["basic", "gold"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3,a,2024-02-01,2024-01-01", "row 5, column dbt_valid_to.*lies before"),
        ("3,a,2204-02-01,", "row 5, column dbt_valid_from.*future"),
        ("3,a,,2024-01-01", "row 5, column dbt_valid_from.*missing"),
        ("3,a,2024-02-01,soon", "row 5, column dbt_valid_to"),
    ],
)
def test_a_bad_range_is_named(store, tmp_path, row, message):
    with refused(store, message):
        store.ingest("x", write(tmp_path / "a.csv", SNAPSHOT + row))


def test_ends_that_look_like_last_days_are_refused_until_the_user_says(store, other, tmp_path):
    path = write(
        tmp_path / "a.csv", SNAPSHOT.replace("01,2024-01-03", "01,2024-01-02").replace("01-05", "01-04")
    )
    with refused(store, 'closed="both"'):
        store.ingest("x", path)
    store.ingest("x", ak.sources.scd2(path, closed="both"))
    assert_is_the_snapshot(store)
    other.ingest("x", ak.sources.scd2(path, closed="left"))
    assert tiers(other, "2024-01-02") == {2: "basic"}


def test_a_row_that_ends_a_tick_before_its_successor_is_not_withdrawn(store, tmp_path):
    rows = (
        "id,tier,valid_from,valid_to\n1,a,2024-01-01T08:00Z,2024-01-02T07:59:59.999Z\n1,b,2024-01-02T08:00Z,"
    )
    assert store.ingest("x", write(tmp_path / "a.csv", rows)).withdrawn == 0


def test_a_change_in_the_last_second_of_a_day_keeps_its_time(store, tmp_path):
    rows = "id,tier,valid_from,valid_to\n1,a,2024-01-01T08:00,2024-01-02T23:59:59\n1,b,2024-01-02T23:59:59,"
    store.ingest("x", write(tmp_path / "a.csv", rows), timezone="UTC")
    assert [tiers(store, f"2024-01-02T23:59:{second}Z") for second in (58, 59)] == [{1: "a"}, {1: "b"}]


def test_days_that_end_a_second_before_midnight(store, tmp_path):
    rows = SNAPSHOT.replace("01,2024-01-03", "01,2024-01-02 23:59:59").replace("01-05", "01-04 23:59:59")
    store.ingest("x", write(tmp_path / "a.csv", rows))
    assert_is_the_snapshot(store)


@pytest.mark.parametrize(
    ("column", "ended", "current"),
    [("live", "N", "Y"), ("active", "0", "1"), ("touched", "2024-03-01", "2024-01-01")],
)
def test_a_column_that_is_rewritten_at_the_end_is_refused(store, tmp_path, column, ended, current):
    rows = [f"{n},a,{ended},2024-01-01,2024-03-01" for n in range(3)]
    rows += [f"{n},a,{current},2024-01-01," for n in range(3, 6)]
    path = write(tmp_path / "a.csv", "\n".join([f"id,tier,{column},valid_from,valid_to", *rows]))
    with refused(store, rf"drop=\['{column}'\]"):
        store.ingest("x", path)
    store.ingest("x", path, drop=[column])
    assert tiers(store) == dict.fromkeys([3, 4, 5], "a")


def test_bookkeeping_is_left_out_and_a_deletion_row_is_no_record(store, tmp_path):
    rows = """
        id,tier,is_current,dbt_scd_id,dbt_is_deleted,dbt_valid_from,dbt_valid_to
        1,basic,false,a,False,2024-01-01,2024-01-03
        1,gold,true,b,False,2024-01-03,
        2,basic,false,c,False,2024-01-01,2024-01-05
        2,basic,true,d,True,2024-01-05,
    """
    store.ingest("x", write(tmp_path / "a.csv", rows))
    assert_is_the_snapshot(store)


def test_a_table_with_periods_withdraws_each_period_on_its_own(store, tmp_path):
    rows = """
        period,value,valid_from,valid_to
        2024-01,1,2024-02-05,2024-03-05
        2024-01,2,2024-03-05,
        2024-02,3,2024-03-05,2024-04-05
    """
    store.ingest("x", write(tmp_path / "a.csv", rows))
    assert changes(store, "x") == [
        ("2024-01-01", "2024-02-05", 1),
        ("2024-01-01", "2024-03-05", 2),
        ("2024-02-01", "2024-03-05", 3),
        ("2024-02-01", "2024-04-05", None),
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_a_successor_in_another_file_or_load_takes_over(store, other, tmp_path, order):
    header, *rows = SNAPSHOT.split()
    paths = [write(tmp_path / f"{n}.csv", f"{header}\n{rows[n]}") for n in order]
    for path in paths:
        store.ingest("x", path)
    other.ingest("x", ak.sources.scd2(paths))
    assert_is_the_snapshot(store)
    assert_same(store, other)


def test_a_large_table_is_sorted_some_entities_at_a_time(store, other, tmp_path, monkeypatch):
    rows = [
        f"e{n},{tier},2024-0{m}-01,2024-0{m + 1}-01" for m, tier in ((1, "a"), (2, "b")) for n in range(20)
    ]
    header = "id,tier,valid_from,valid_to"
    paths = [write(tmp_path / f"{n}.csv", "\n".join([header, *rows[n::3]])) for n in range(3)]
    other.ingest("x", ak.sources.scd2(paths))
    monkeypatch.setattr(_waiting_parts, "_SORTED_ROWS", 8)
    report = store.ingest("x", ak.sources.scd2(paths))
    assert (report.new, report.revised, report.withdrawn, report.overruled) == (20, 20, 20, 0)
    assert_same(store, other)
    late = write(tmp_path / "late.csv", f"{header}\ne3,c,2024-01-15,2024-01-16")
    with refused(store, r"0.csv, row 3 still holds when .*late.csv, row 2 begins"):
        store.ingest("x", ak.sources.scd2([*paths, late]))


def test_a_table_with_no_keys_and_no_periods(store, tmp_path):
    store.ingest("x", write(tmp_path / "a.csv", "rate,valid_from,valid_to\n1.5,2024-01-01,2024-02-01"))
    assert [store.as_of(day).read("x")["rate"].tolist() for day in ("2024-01-31", "2024-02-01")] == [
        [1.5],
        [],
    ]


def test_two_exports_of_one_table_are_no_overlap(store, tmp_path):
    older = write(tmp_path / "a.csv", "id,tier,dbt_valid_from,dbt_valid_to\n2,basic,2024-01-01,")
    store.ingest("x", ak.sources.scd2([older, write(tmp_path / "b.csv", SNAPSHOT)]))
    assert_is_the_snapshot(store)


def test_ends_that_were_known_at_the_release_stay_values(store, tmp_path):
    path = write(tmp_path / "contracts.csv", "id,valid_from,valid_to\n1,2024-01-01,2024-06-30")
    store.ingest("x", path, keys="id", frequency="records", released_at="2024-02-01")
    assert store.as_of().read("x")["valid_to"].tolist() == [pd.Timestamp("2024-06-30")]


def test_a_release_beside_a_range_is_refused_until_the_user_says_when_its_end_was_known(
    store, other, tmp_path
):
    path = write(tmp_path / "a.csv", "id,released_at,valid_from,valid_to\n1,2024-02-01,2024-01-01,2024-06-30")
    with refused(store, r"ak.sources.scd2\(source\).*ak.sources.table\(source\)"):
        store.ingest("x", path)
    store.ingest("x", ak.sources.scd2(path))
    assert store.describe("x").first_release == pd.Timestamp("2024-02-01")
    assert [len(store.as_of(day).read("x")) for day in ("2024-06-29", "2024-06-30")] == [1, 0]
    other.ingest("x", ak.sources.table(path), keys="id", frequency="records")
    assert list(other.as_of().read("x")) == ["id", "valid_from", "valid_to"]


def test_a_start_is_no_period_for_a_delay_to_count_from(store, tmp_path):
    with refused(store, "its release and not its period"):
        path = write(tmp_path / "a.csv", SNAPSHOT)
        store.ingest("x", path, rename={"dbt_valid_from": "observed_at"}, delay="0d")


def test_ends_in_a_dated_copy_stay_values(store, tmp_path):
    path = write(tmp_path / "contracts_2024-02-01.csv", "id,valid_from,valid_to\n1,2024-01-01,2024-06-30")
    store.ingest("x", ak.sources.dumps(path), keys="id", frequency="records")
    assert store.as_of("2024-02-01").read("x")["valid_to"].tolist() == [pd.Timestamp("2024-06-30")]


def test_a_plan_reads_an_unchanged_file_again_once_an_end_falls_due(store, tmp_path, monkeypatch):
    def on(day):
        monkeypatch.setattr(time, "time_ns", lambda: pd.Timestamp(day).value)
        return status(store, {"path": str(path)})

    path = write(tmp_path / "a.csv", SNAPSHOT)
    assert [on("2024-01-03"), on("2024-01-04")] == ["updated", "current"]
    assert tiers(store) == {1: "gold", 2: "basic"}
    assert [on("2024-01-06"), on("2024-01-07")] == ["updated", "current"]
    assert_is_the_snapshot(store)


def test_the_members_of_an_index(store, jobs):
    path = jobs / "sp500/sp500_ticker_start_end.csv"
    store.ingest("x", path)
    assert len(store.as_of("2010-06-30").read("x")) == 499
    before = store.as_of("2008-09-16")
    assert before.read("x", keys={"ticker": "LEHMQ"}).to_dict("records") == [
        {"ticker": "LEHMQ", "member": True}
    ]
    history = before.history("x", keys={"ticker": "LEHMQ"})
    assert len(history) == 1
    assert "2008-09-17" not in history.to_csv()
    assert "LEHMQ" not in set(store.as_of("2008-09-17").read("x")["ticker"])


class Snapshots:
    """Keeps the snapshot tables of `live` in PostgreSQL, by statements like those that dbt runs."""

    tables = ("invalidated",)

    def __init__(self, connection, folder):
        self.connection = connection
        connection.execute(
            "CREATE TABLE invalidated AS SELECT *, now() AS dbt_valid_from, now() AS dbt_valid_to FROM live"
        )

    def take(self):
        self.connection.execute("""
            UPDATE invalidated s SET dbt_valid_to = now() WHERE dbt_valid_to IS NULL AND NOT EXISTS (
                SELECT FROM live l WHERE (l.id, l.tier, l.price) IS NOT DISTINCT FROM (s.id, s.tier, s.price));
            INSERT INTO invalidated SELECT *, now() FROM live
                WHERE id NOT IN (SELECT id FROM invalidated WHERE dbt_valid_to IS NULL)
        """)


class Dbt:
    """dbt itself keeps them, in each of its ways to mark a deletion and an open end."""

    tables = ("invalidated", "marked")

    def __init__(self, connection, folder):
        if shutil.which("dbt") is None:
            pytest.skip("dbt is not installed. Install dbt-postgres, in an environment of its own.")
        self.folder, info = folder, connection.info
        server = {"type": "postgres", "host": info.host, "port": info.port, "user": info.user}
        server |= {"password": info.password, "dbname": info.dbname, "schema": "public"}
        common = {"strategy": "check", "check_cols": "all", "unique_key": "id"}
        marked = {"hard_deletes": "new_record", "dbt_valid_to_current": "'9999-12-31'::timestamp"}
        snapshots = [
            {"name": name, "relation": "source('public', 'live')", "config": common | own}
            for name, own in zip(self.tables, [{"hard_deletes": "invalidate"}, marked], strict=True)
        ]
        sources = [{"name": "public", "tables": [{"name": "live"}]}]
        files = {
            "dbt_project.yml": {"name": "p", "profile": "p", "flags": {"send_anonymous_usage_stats": False}},
            "profiles.yml": {"p": {"target": "t", "outputs": {"t": server}}},
            "snapshots/all.yml": {"sources": sources, "snapshots": snapshots},
        }
        for name, content in files.items():
            write(folder / name, json.dumps(content))

    def take(self):
        subprocess.run(["dbt", "snapshot", "--quiet", "--profiles-dir=."], cwd=self.folder, check=True)


@pytest.mark.parametrize(
    ("tool", "seed", "steps"), [(Snapshots, 0, 12), (Snapshots, 1, 12), (Dbt, 2, 5)], ids=["a", "b", "dbt"]
)
def test_a_random_history_reads_as_the_table_stood(postgresql, tmp_path, monkeypatch, tool, seed, steps):
    import psycopg

    monkeypatch.setenv("DO_NOT_TRACK", "1")
    with psycopg.connect(postgresql, autocommit=True) as connection:
        connection.execute("CREATE TABLE live (id int, tier text, price int)")
        keeper = tool(connection, tmp_path / "project")
        shown = {name: [] for name in keeper.tables}
        stores = {name: ak.Store(tmp_path / name) for name in keeper.tables}
        entries = {
            name: {"sql": postgresql, "query": f"SELECT * FROM {name}", "timezone": "UTC"} for name in stores
        }
        for table in random_tables(seed, steps, entities=6):
            connection.execute("TRUNCATE live")
            rows = [(id_, *values) for id_, values in table.items()]
            connection.cursor().executemany("INSERT INTO live VALUES (%s, %s, %s)", rows)
            keeper.take()
            for name, store in stores.items():
                ends = "max(dbt_valid_to) FILTER (WHERE dbt_valid_to < '9999-01-01')"
                last = f"SELECT greatest(max(dbt_valid_from), {ends})::timestamptz FROM {name}"
                changed = pd.Timestamp(connection.execute(last).fetchone()[0].astimezone(dt.UTC))
                is_new = not shown[name] or shown[name][-1][1] != table
                shown[name] += [(changed, by_id(connection.execute("SELECT * FROM live")))] * is_new
                assert status(store, entries[name]) == ("updated" if is_new else "current")

    for name, store in stores.items():
        at_once = ak.Store(tmp_path / f"{name} at once")
        at_once.ingest(
            "x", ak.sources.scd2(ak.sources.sql(postgresql, entries[name]["query"])), timezone="UTC"
        )
        assert_shows(at_once, shown[name])
        assert_same(store, at_once)


def tenures(*ends, **columns):
    starts = ["2020-01-01", "2020-06-01"]
    return pd.DataFrame(
        {"id": [1, 2], "tier": "gold", "valid_from": starts, "valid_to": list(ends), **columns}
    )


@pytest.mark.parametrize("end", ["2020-05-01", "2020-07-01", None])
def test_an_end_that_has_moved_later_is_a_conflict_until_the_user_accepts_it(store, tmp_path, end):
    store.ingest("x", tenures("2020-03-01", None))
    with refused(store, r"released_at=2020-03-01.*still holds then in the table, row 1.*on_conflict='last'"):
        store.ingest("x", tenures(end, None))
    store.ingest("x", tenures(end, None), on_conflict="last")

    at_once = ak.Store(tmp_path / "at_once.store")
    at_once.ingest("x", tenures(end, None))
    pd.testing.assert_frame_equal(store.as_of().history("x"), at_once.as_of().history("x"))
    assert tiers(store, "2020-04-01") == {1: "gold"}
    assert not store.ingest("x", tenures(end, None)).committed

    store.ingest("x", tenures("2020-03-01", None), on_conflict="last")
    assert tiers(store, "2020-04-01") == {}
    assert store.verify().ok


def test_an_older_export_moves_no_end(store):
    store.ingest("x", tenures("2020-07-01", None))
    assert not store.ingest("x", tenures(None, None)).committed
    assert tiers(store) == {2: "gold"}


def test_starts_that_were_back_dated_are_refused_until_a_lag_covers_them(store):
    table = tenures("2020-03-01", None, loaded_at=["2020-02-20", "2020-06-04"])
    with refused(store, r"row 2 has a loaded_at 3 days after its start.*lag_days=3.*drop=\['loaded_at'\]"):
        store.ingest("x", table)
    with refused(store, "lag_days=3"):
        store.ingest("x", ak.sources.scd2(table, lag_days=2))
    assert store.ingest("x", table, drop=["loaded_at"], dry_run=True).new == 2

    store.ingest("x", ak.sources.scd2(table, lag_days=3))
    days = ("2020-03-03", "2020-03-04", "2020-06-03", "2020-06-04")
    assert [store.as_of(day).read("x")["id"].tolist() for day in days] == [[1], [], [], [2]]
    assert not store.ingest("x", ak.sources.file(table, lag_days=3)).committed


def test_a_membership_with_a_further_column_is_pointed_to_its_reader(store):
    table = pd.DataFrame(
        {"ticker": ["A"], "sector": "banks", "start_date": "2001-01-02", "end_date": "2008-09-17"}
    )
    with refused(store, r"ak\.sources\.scd2\(source\)"):
        store.ingest("x", table, keys="ticker")
    store.ingest("x", ak.sources.scd2(table), keys="ticker")
    assert store.as_of("2008-09-16").read("x").to_dict("records") == [{"ticker": "A", "sector": "banks"}]


@pytest.mark.parametrize("frequency", ["records", "irregular"])
def test_a_delay_from_a_start_does_not_give_its_end_away(store, frequency):
    table = pd.DataFrame({"ticker": ["A"], "start_date": "2001-01-02", "end_date": "2008-09-17"})
    options = {
        "keys": "ticker",
        "rename": {"start_date": "observed_at"},
        "frequency": frequency,
        "delay": "1d",
    }
    with refused(store, r"ak\.sources\.scd2\(source\).*ak\.sources\.table\(source\)"):
        store.ingest("x", table, **options)
    store.ingest("known", ak.sources.table(table), **options)
    assert "end_date" in store.as_of("2001-01-03").read("known")
    store.ingest("x", ak.sources.scd2(table), keys="ticker", frequency="records")
    assert store.as_of("2001-01-03").read("x").to_dict("records") == [{"ticker": "A", "member": True}]
