import datetime as dt
import json
import os
import shutil

import pandas as pd
import pyarrow as pa
import pytest

import asknown as ak
from asknown.sources import _delta, _lake
from tests.sources.histories import (
    assert_same,
    assert_shows,
    by_id,
    ingest_command,
    known,
    random_tables,
    refused,
    status,
)

deltalake = pytest.importorskip("deltalake")

SCHEMA = pa.schema({"id": pa.int64(), "tier": pa.string(), "price": pa.int64()})
ONE, TWO, THREE = ({0: ("a", 1), n: ("b", n)} for n in (1, 2, 3))


def rows(table):
    return pa.Table.from_pylist(
        [dict(zip(SCHEMA.names, (k, *v), strict=True)) for k, v in table.items()], SCHEMA
    )


def write(path, *tables, **options):
    for table in tables:
        deltalake.write_deltalake(path, rows(table), mode="overwrite", **options)
    return deltalake.DeltaTable(path)


def committed(path):
    history = deltalake.DeltaTable(path).history()
    return {each["version"]: pd.Timestamp(each["timestamp"], unit="ms", tz="UTC") for each in history}


def edit_commit(path, version, **fields):
    file = path / "_delta_log" / f"{version:020}.json"
    actions = [json.loads(line) for line in file.read_text().splitlines()]
    for action in actions:
        action.get("commitInfo", {}).update(fields)
    file.write_text("\n".join(map(json.dumps, actions)))


def vacuum(table):
    table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "the lake"


@pytest.mark.parametrize("seed", range(2))
def test_a_random_history_reads_as_the_table_stood(store, other, lake, seed):
    entry, shown = {"delta": str(lake), "keys": ["id"]}, []
    table = deltalake.DeltaTable.create(lake, SCHEMA, partition_by=["tier"] * seed)
    for step, wanted in enumerate(random_tables(seed, 10)):
        match step % 5:
            case 0 | 3:
                merge = table.merge(rows(wanted), "s.id = t.id", source_alias="s", target_alias="t")
                merge.when_matched_update_all().when_not_matched_insert_all()
                merge.when_not_matched_by_source_delete().execute()
            case 1:
                deltalake.write_deltalake(table, rows({100 + step: ("new", 1)}), mode="append")
                table.optimize.compact()
            case 2:
                table.delete("price = 1" if step < 5 else None)
            case 4:
                table.restore(table.version() - 3)
        if step % 3 == seed:
            status(store, entry)
    status(store, entry)
    other.ingest("x", ak.sources.delta(lake), keys="id")

    for version, time in sorted(committed(lake).items()):
        table.load_as_version(version)
        shown.append(
            (time, by_id(table.to_pandas(engine="datafusion")[SCHEMA.names].itertuples(index=False)))
        )
    assert_shows(other, shown)
    assert_same(store, other)


def test_a_second_run_reads_no_version(store, lake, monkeypatch):
    entry, read = {"delta": str(lake), "keys": ["id"]}, []
    monkeypatch.setattr(
        _delta, "read_table", lambda t, *rest: read.append(t.version()) or _lake.read_table(t, *rest)
    )
    write(lake, ONE, TWO)
    assert [status(store, entry), status(store, entry), read] == ["updated", "current", [0, 1]]
    write(lake, THREE)
    assert [status(store, entry), read] == ["updated", [0, 1, 2]]
    assert status(store, entry, full=True) == "current"
    assert ingest_command(store, lake, "--delta") == 0
    assert store.describe("x").version == 2


def test_a_plain_path_gives_the_tables_current_rows(store, lake):
    write(lake, ONE, TWO).delete("id = 0")
    entry = {
        "path": str(lake.parent / "the*"),
        "keys": ["id"],
        "frequency": "records",
        "released_at": "2024-01-01",
    }
    assert [status(store, entry), status(store, entry)] == ["updated", "current"]
    assert known(store) == {2: ("b", 2)}
    with refused(store, "belongs to a Delta table"):
        store.ingest("x", lake / "*.parquet", released_at="2024-02-01")


def test_vacuumed_versions_are_named(store, lake):
    vacuum(write(lake, ONE, TWO, THREE))
    with refused(store, r"version 1 is the newest that cannot be read.*first_version=2"):
        store.ingest("x", ak.sources.delta(lake), keys="id")
    store.ingest("x", ak.sources.delta(lake, first_version=2), keys="id")
    assert (known(store), store.describe("x").first_release) == (THREE, committed(lake)[2])
    assert "began at version 2" in store.describe("x").assumptions[-1]


def test_a_plan_needs_no_version_that_it_has_loaded(store, lake):
    entry = {"delta": str(lake), "keys": ["id"]}
    write(lake, ONE, TWO)
    status(store, entry)
    shutil.rmtree(f"{store.path}/backfill", ignore_errors=True)
    vacuum(write(lake, THREE))
    assert [status(store, entry), status(store, entry)] == ["updated", "current"]
    assert [known(store, committed(lake)[version]) for version in range(3)] == [ONE, TWO, THREE]


def test_a_log_that_was_cleaned_up_is_read_from_where_it_begins(store, lake):
    table = write(lake, ONE, TWO, configuration={"delta.logRetentionDuration": "interval 0 seconds"})
    table.create_checkpoint()
    table.cleanup_metadata()
    store.ingest("x", ak.sources.delta(lake), keys="id")
    assert known(store) == TWO
    assert "began at version 1" in store.describe("x").assumptions[-1]


def test_a_damaged_version_midway_commits_nothing(store, lake):
    write(lake, ONE)
    store.ingest("x", ak.sources.delta(lake), keys="id")
    write(lake, THREE)
    (file,) = write(lake, TWO).get_add_actions()["path"].to_pylist()
    write(lake, THREE)
    (lake / file).write_bytes(b"cut off")
    with refused(store, "version 2 of"):
        store.ingest("x", ak.sources.delta(lake))


def test_a_copy_keeps_its_commit_times(store, other, lake, tmp_path):
    write(lake, ONE, TWO)
    copy = shutil.copytree(lake, tmp_path / "copy")
    for file in (copy / "_delta_log").iterdir():
        os.utime(file, (0, 0))
    store.ingest("x", ak.sources.delta(lake), keys="id")
    other.ingest("x", ak.sources.delta(copy), keys="id")
    assert_same(store, other)


def test_a_commit_with_no_time_is_named(store, lake):
    write(lake, ONE, TWO, THREE)
    edit_commit(lake, 1, timestamp=None)
    with refused(store, "no time for version 1.*first_version=2"):
        store.ingest("x", ak.sources.delta(lake), keys="id")
    assert ingest_command(store, lake, "--delta", "--first-version=2", "--key=id") == 0
    assert known(store) == THREE


def test_an_in_commit_time_counts_and_no_version_precedes_its_parent(store, lake):
    write(lake, ONE, TWO, THREE)
    edit_commit(lake, 0, timestamp=1000, inCommitTimestamp=5000)
    edit_commit(lake, 1, timestamp=3000)
    store.ingest("x", ak.sources.delta(lake), keys="id")
    first = pd.Timestamp(5000, unit="ms", tz="UTC")
    assert_shows(
        store, [(first, ONE), (first + pd.Timedelta(microseconds=1), TWO), (committed(lake)[2], THREE)]
    )


def test_a_column_may_be_added(store, lake):
    write(lake, ONE)
    wider = rows(TWO).append_column("stock", [[5, 6]])
    deltalake.write_deltalake(lake, wider, mode="overwrite", schema_mode="merge")
    store.ingest("x", ak.sources.delta(lake), keys="id")
    assert store.as_of().read("x")["stock"].tolist() == [5, 6]
    assert known(store, committed(lake)[0]) == ONE


@pytest.mark.parametrize(("prefix", "ids"), [("dbt_", [2]), ("", [1, 2])], ids=["a snapshot", "contracts"])
def test_ranges_are_values_unless_a_tool_keeps_them(store, lake, prefix, ids):
    ranges = {
        f"{prefix}valid_from": [dt.date(2024, 1, 1)] * 2,
        f"{prefix}valid_to": [dt.date(2024, 2, 1), None],
    }
    deltalake.write_deltalake(lake, pa.table({"id": [1, 2], "tier": ["a", "b"], **ranges}))
    store.ingest("x", ak.sources.delta(lake), keys="id")
    assert store.as_of().read("x")["id"].tolist() == ids
    assert store.describe("x").first_release == committed(lake)[0]


def test_an_event_log_is_released_by_its_commits(store, lake):
    for number in (1, 2):
        event = {"id": [number], "observed_at": [dt.datetime.now(dt.UTC)], "amount": [10 * number]}
        deltalake.write_deltalake(lake, pa.table(event), mode="append")
    log = {"frequency": "events", "event_id": "id", "since": "2024-01-01", "reported_within": "1d"}
    store.ingest("x", ak.sources.delta(lake), timezone="UTC", **log)
    times = committed(lake)
    assert [store.as_of(times[n]).read("x")["amount"].tolist() for n in (0, 1)] == [[10], [10, 20]]


def test_a_folder_that_is_no_table(store, tmp_path):
    with refused(store, "Cannot read"):
        store.ingest("x", ak.sources.delta(tmp_path))
