"""A missing, cut or altered file is named, and never answers."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import asknown as ak
from asknown._storage import parquet
from asknown._storage.commit import commit
from asknown._storage.keys import KeyRange
from stress.batches import audit, held, ingest
from tests.tables import files, monthly

LOG = "datasets/shared/_log"
HARMS = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "longer": lambda path: path.write_bytes(path.read_bytes() + b" "),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


@pytest.fixture
def filled(store):
    for number in range(3):
        ingest(store, number)
    store.tag("t")
    return store


def flips(path, places=None):
    content = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for place in places or range(len(content)):
            file.seek(place)
            file.write(bytes([content[place] ^ (1 << place % 8)]))
            yield place
            file.seek(place)
            file.write(content[place : place + 1])


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("pattern", ["datasets/shared/*.parquet", f"{LOG}/00000003.json"])
def test_a_harmed_file_is_named_by_verify_and_by_every_query(filled, pattern, harm):
    HARMS[harm](path := next(Path(filled.path).glob(pattern)))
    report = filled.verify()
    assert not report.ok and not report
    assert [str(path) in problem for problem in report.problems] == [True]
    decisions = pd.DataFrame({"batch": [0, 1, 2], "decided_at": "2021-01-01"})
    for ask in (
        lambda view: view.read("shared"),
        lambda view: view.history("shared"),
        lambda view: view.sql("SELECT count(*) FROM shared"),
        lambda view: view.training_set(decisions, {"x": ak.col("shared")}).to_pandas(),
    ):
        with pytest.raises(ak.StoreError, match=path.name):
            ask(ak.Store(filled.path).as_of())


@pytest.mark.parametrize("pattern", ["*.parquet", "00000001.json", "t.json"])
def test_no_flipped_byte_goes_unnoticed(store, pattern):
    store.ingest("x", monthly([1.5, 2.5], k="a"), keys="k")
    store.tag("t")
    for _ in flips(path := next(Path(store.path).rglob(pattern))):
        with pytest.raises(ak.StoreError, match=path.name):
            ak.Store(store.path).at("t").as_of().read("x")
    assert store.verify().ok


def test_a_read_of_some_columns_and_row_groups_checks_all_that_it_uses(store, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 6000)
    values = dict(zip("abc", np.random.default_rng(0).random((3, 18_000)), strict=True))
    store.ingest(
        "x",
        pa.table({"k": np.arange(18_000), **values}),
        keys="k",
        frequency="records",
        released_at="2020-01-01",
    )
    files, path = store._state().dataset("x").files, next(Path(store.path).rglob("*.parquet"))
    span, refused = KeyRange((7000,), (8000,)), []
    right = files.read(span, ["b"])
    for _ in flips(path, range(0, path.stat().st_size, 2003)):
        try:
            assert files.read(span, ["b"]).equals(right)
            refused.append(False)
        except ak.StoreError:
            refused.append(True)
    assert 0 < np.mean(refused) < 0.5


def test_a_hole_in_the_log_hides_no_commit_and_is_never_filled(filled):
    assert held(filled) == {0, 1, 2}
    for number in (3, 4):
        ingest(ak.Store(filled.path), number)
    (hole := Path(filled.path, LOG, "00000004.json")).unlink()
    assert held(filled) == {0, 1, 2, 3, 4}
    assert ingest(filled, 5).version == 6
    assert [str(hole) in problem for problem in filled.verify().problems] == [True]
    before = files(filled)
    with pytest.raises(ak.StoreError, match=hole.name):
        filled.vacuum(older_than="0s")
    assert files(filled) == before


def test_nothing_is_written_over_a_lost_newest_manifest(filled):
    Path(filled.path, LOG, "00000003.json").unlink()
    with pytest.raises(ak.StoreError, match=r"00000003\.json is missing"):
        ingest(filled, 3)


def test_a_manifest_or_tag_under_another_name_is_damage(filled):
    shutil.copy(Path(filled.path, LOG, "00000002.json"), Path(filled.path, LOG, "00000003.json"))
    shutil.copy(Path(filled.path, "tags/t.json"), Path(filled.path, "tags/u.json"))
    with pytest.raises(ak.StoreError, match="it is version 2"):
        held(ak.Store(filled.path))
    with pytest.raises(ak.StoreError, match="it is the tag 't'"):
        filled.at("u")


def test_a_newer_format_is_refused_by_name(filled):
    Path(filled.path, LOG, "00000004.json").write_text('{"format":3,"anything":"else"}')
    with pytest.raises(ak.StoreError, match=r"in format 3.*Upgrade"):
        held(filled)


def test_verify_reads_files_that_only_an_old_version_names(filled):
    path = next(Path(filled.path).rglob("*.parquet"))
    filled.compact()
    audit(filled, {0, 1, 2})
    next(flips(path, [50]))
    assert [path.name in problem for problem in filled.verify().problems] == [True]


@pytest.mark.parametrize(("rows", "fault"), [([0, 2, 1, 3], "out of order"), ([0, 1, 1, 2], "a cell twice")])
def test_verify_checks_order_and_uniqueness_across_row_groups(filled, monkeypatch, rows, fault):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 2)
    files = filled._state().dataset("shared").files
    wrong = parquet.write(files.folder, files.layout, [files.read(KeyRange()).take(rows)])
    commit(filled._log, "shared", lambda current, _: current.model_copy(update={"files": (wrong,)}))
    (problem,) = filled.verify().problems
    assert wrong.path in problem and fault in problem


@pytest.mark.parametrize("act", ["verify", "vacuum", "compact"])
def test_a_mistyped_path_is_not_a_healthy_store(store, act):
    with pytest.raises(ak.StoreError, match="Check the path"):
        getattr(store, act)()
