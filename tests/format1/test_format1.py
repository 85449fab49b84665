"""Every release opens this store, and gives these answers. They follow from the rows in make.py."""

import hashlib
import json
import shutil
from pathlib import Path

import duckdb
import pytest

import asknown as ak
from tests.tables import cells, table

FOLDER = Path(__file__).parent / "store"


@pytest.fixture
def old():
    return ak.Store(FOLDER)


def lines(frame):
    return frame.to_csv(index=False, header=False).splitlines()


@pytest.mark.parametrize(
    ("name", "cutoff", "rows"),
    [
        (
            "plain",
            "2020-04-30",
            ["FR,2020-01-01,1.5,3,flash,False,2020-05-29", "IT,2020-01-01,-2.0,1,flash,False,2020-05-29"],
        ),
        ("plain", None, ["FR,2020-01-01,1.25,4,second,True,"]),
        ("by_dataset", "2020-03-09", ["1,2020-01-01,10", "2,2020-01-01,20"]),
        ("by_dataset", None, ["1,2020-01-01,10", "1,2020-02-01,11"]),
        ("by_entity", None, ["1,2020-01-01,10", "1,2020-02-01,11", "2,2020-01-01,20"]),
        ("records", "2020-06-14", ["a,BB"]),
        ("records", None, ["a,"]),
        ("events", "2020-01-31", ["a,1,2020-01-05,100.0", "a,2,2020-01-20,50.0"]),
        ("events", None, ["a,2,2020-01-20,50.0"]),
        ("instants", "2020-03-01T12:04:59.999999Z", ["2020-03-01 10:00:00+00:00,7.5"]),
        ("instants", "2020-03-01T12:05Z", ["2020-03-01 10:00:00+00:00,7.75"]),
        ("alfred", "2020-04-02", ["2020-01-01,3.6", "2020-02-01,3.5"]),
        ("alfred", "2020-04-03", ["2020-02-01,3.4"]),
    ],
)
def test_its_answers(old, name, cutoff, rows):
    assert lines(old.as_of(cutoff).read(name)) == rows


def test_releases_that_no_row_carries(old):
    def answer(key, time, **columns):
        return cells(
            old.as_of().training_set({"id": [key], "decided_at": [time]}, **columns).to_pandas()["y"]
        )

    for name in ("by_dataset", "by_entity"):
        assert answer(1, "2020-04-01", features={"y": ak.col(name).nth_release(2)}) == [10]
    assert answer("a", "2020-06-01", labels={"y": ak.col("events").within("30d").sum()}) == [0]


def test_its_tags_and_its_dropped_dataset(old):
    assert old.tags() == ["before-drop", "v1.0"]
    assert old.at("v1.0").as_of().read("plain")["gdp"].tolist() == [1.25, -2.0]
    assert "dropped" not in old
    assert lines(old.at("before-drop").as_of("2020-02-01").read("dropped")) == ["2020-01-01,1"]
    assert old.verify().ok


def test_it_can_be_written_to(tmp_path):
    store = ak.Store(shutil.copytree(FOLDER, tmp_path / "store"))
    stated = table("observed_at,released_at,value\n2020-01-01,2020-04-03,3.7")
    store.ingest("alfred", stated)  # no conflict, since that day's withdrawal was only implied
    store.restore("dropped", 1), store.compact()
    assert store.as_of().read("alfred")["value"].tolist() == [3.7, 3.4]
    assert "dropped" in store and store.verify().ok


def test_it_can_be_read_without_this_package():
    folder = FOLDER / "datasets" / "plain"
    content = max(folder.glob("_log/*.json")).read_bytes()
    manifest = json.loads(content)
    assert hashlib.sha256(content[: content.rindex(b',"sha256"')] + b"}").hexdigest() == manifest["sha256"]
    query = """
        SELECT country, gdp FROM read_parquet(?, union_by_name = true, hive_partitioning = false)
        WHERE released_at <= '2020-05-31'
        QUALIFY released_at = max(released_at) OVER (PARTITION BY country, observed_at) ORDER BY country"""
    with duckdb.connect() as connection:
        rows = connection.execute(
            query, [[str(folder / file["path"]) for file in manifest["files"]]]
        ).fetchall()
    assert rows == [("FR", 1.25), ("IT", -2.0)]
