"""A store that holds what a new ingest would refuse opens whole, and can be kept up."""

import shutil
from pathlib import Path

import pytest

import asknown as ak
from tests.tables import table

FOLDER = Path(__file__).parent / "store"
ANSWERS = [
    ("future", "2020-02-10", ["2020-01-01,1", "2020-02-01,2"]),
    ("mondays", "2020-03-03", ["2020-03-02,1"]),
    ("copied", "2020-02-01", ["2020-01-01,1", "2020-02-01,2"]),
    ("late", "2020-02-29", ["1,2020-01-05,100.0"]),
    ("late", "2020-03-01", ["1,2020-01-05,100.0", "2,2020-01-06,50.0"]),
    ("cut", "2020-03-01", ["2018-01-01,whole"]),
]


@pytest.fixture
def copy(tmp_path):
    return ak.Store(shutil.copytree(FOLDER, tmp_path / "store"))


def check(store):
    for name, cutoff, rows in ANSWERS:
        assert store.as_of(cutoff).read(name).to_csv(index=False, header=False).splitlines() == rows
    assert len(store.as_of("2020-02-29").read("cut")) == 20
    assert store.as_of("2020-03-01").describe("cut").vintages == 41
    assert store.as_of("2300-01-01").describe("future").last_release.year == 2202
    assert store.verify().ok


def test_its_answers():
    check(ak.Store(FOLDER))


def test_sound_batches_are_added_and_its_answers_stay(copy):
    copy.ingest("mondays", table("observed_at,value\n2020-03-16,3"), delay="1d")
    copy.ingest("copied", table("observed_at,value\n2020-03-01,3"), released_at="2020-04-05")
    copy.ingest("late", table("claim,observed_at,amount\n4,2020-04-01,7"), delay="1d")
    copy.ingest("cut", table("observed_at,note\n2018-01,again"), released_at="2020-04-01", snapshot=True)
    copy.compact()
    copy.vacuum(older_than="0s")
    check(ak.Store(copy.path))


def test_a_stored_release_in_the_future_does_not_let_a_cut_off_snapshot_pass_as_history(copy):
    with pytest.raises(ak.InputError, match="ends at 2020-01-01"):
        copy.ingest("future", table("observed_at,value\n2020-01,1"), released_at="2020-04-10", snapshot=True)
