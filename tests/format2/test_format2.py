"""Every later release opens this store, and gives these answers. They follow from the rows in make.py."""

import json
import shutil
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

import asknown as ak
from tests.tables import table

FOLDER = Path(__file__).parent / "store"


@pytest.fixture
def old():
    return ak.Store(FOLDER)


def lines(frame):
    return frame.to_csv(index=False, header=False).splitlines()


@pytest.mark.parametrize(
    ("name", "cutoff", "rows"),
    [
        ("lines", "2020-01-31", ["a,1,jam,2020-01-05,", "a,1,tea,2020-01-05,3.0", "a,2,tea,2020-01-20,4.0"]),
        ("lines", None, ["a,1,jam,2020-01-05,", "a,1,tea,2020-01-05,3.0", "a,3,tea,2020-02-01,5.0"]),
        ("stock", "2020-02-29", ["north,2019-12-01,7,counted", "south,2019-12-01,9,guessed"]),
        ("stock", None, ["north,2019-12-01,7,counted"]),
        ("quiet", None, ["2019-12-01,1.5"]),
    ],
)
def test_its_answers(old, name, cutoff, rows):
    assert lines(old.as_of(cutoff).read(name)) == rows


def test_its_releases_its_specs_and_its_tag(old):
    assert [old.describe(name).vintages for name in ("stock", "quiet")] == [41, 42]
    assert old.as_of("2020-01-10").describe("quiet").vintages == 10
    assert old.describe("stock").snapshot == "dataset"
    assert [at.describe("lines").spec.reported_within for at in (old.at("before-raise"), old)] == [
        "2d",
        "30d",
    ]
    assert old.verify().ok


def test_it_can_be_written_to(tmp_path):
    store = ak.Store(shutil.copytree(FOLDER, tmp_path / "store"))
    east = table("shop,observed_at,units,note\neast,2019-12,1,new")
    store.ingest("stock", east, released_at="2020-02-20", snapshot=False)  # the snapshot of 1 March lacks it
    store.ingest("stock", east, released_at="2020-04-01")
    store.compact()
    held = [store.as_of(day).read("stock")["shop"].tolist() for day in ("2020-02-20", "2020-03-01", None)]
    assert held == [["east", "north", "south"], ["north"], ["east"]]
    assert store.verify().ok


def test_it_can_be_read_without_this_package():
    def paths(name, field):
        manifest = json.loads(max((FOLDER / "datasets" / name).glob("_log/*.json")).read_bytes())
        assert manifest["format"] == 2
        return [str(FOLDER / "datasets" / name / file["path"]) for file in manifest[field]]

    query = "SELECT count(*) FILTER (_first <= _last), count(*) FILTER (_first > _last) FROM read_parquet(?)"
    with duckdb.connect() as connection:
        counts = [
            connection.execute(query, [paths(name, "release_files")]).fetchone()
            for name in ("stock", "quiet")
        ]
    assert counts == [(40, 0), (0, 40)]
    footer = pq.read_metadata(paths("stock", "files")[0]).metadata
    assert json.loads(footer[b"asknown.text_bytes"]) == {"note": [len("counted") + len("guessed")]}
