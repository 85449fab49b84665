"""A store works wherever it is put, and names stay text."""

import errno
import shutil
from pathlib import Path

import pytest

import asknown as ak
from stress.batches import audit, held, ingest
from tests.durability.disk import Disk
from tests.tables import files, monthly

AWKWARD = [
    "it's",
    'a"b',
    "a/b",
    "../up",
    "..",
    "a.b",
    "x; DROP TABLE x; --",
    "a\\b",
    "a\nb",
    "%s {0}",
    "名",
    "*",
]


@pytest.mark.parametrize("folder", ["a b", "[x]*?", "batch=7/value=1", "it's #1 100%20", "données"])
def test_a_store_can_be_moved_to_any_path(store, tmp_path, folder):
    ingest(store, 0), store.tag("t")
    (tmp_path / folder).parent.mkdir(exist_ok=True)
    moved = ak.Store(shutil.move(store.path, tmp_path / folder))
    ingest(moved, 1), moved.compact(), moved.vacuum(older_than="0s")
    audit(moved, {0, 1})
    assert held(moved.at("t")) == {0}
    assert moved.as_of().sql("SELECT max(batch) AS b FROM shared")["b"].tolist() == [1]


def test_a_read_only_store_answers_and_refuses_writes(store, monkeypatch):
    ingest(store, 0), store.tag("t")
    disk = Disk(monkeypatch, lambda *_: OSError(errno.EROFS, ""))
    store = ak.Store(store.path)
    audit(store, {0})
    assert held(store.at("t")) == {0} and store.describe("shared").version == 1
    assert disk.operations == []
    with pytest.raises(ak.StoreError, match="Read-only file system"):
        ingest(store, 1)


def test_a_store_that_is_deleted_and_made_again_is_read_afresh(store):
    ingest(store, 0)
    assert held(store) == {0}
    shutil.rmtree(store.path)
    ingest(ak.Store(store.path), 1)
    assert held(store) == {1}


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("memory://a", "create-only"),
        ("s3://", "s3://bucket/path"),
        ("s3://key:secret@bucket/a", "storage_options="),
        (Path("s3://bucket/a"), "lost a slash"),
        ("a\0b", "not a path"),
    ],
)
def test_a_place_that_cannot_hold_a_store_is_refused(path, message):
    with pytest.raises(ak.InputError, match=message) as refusal:
        ak.Store(path)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_dataset_and_tag_names_are_refused(store, name):
    ingest(store, 0)
    before = files(store)
    acts = [lambda: ingest(store, 0, name), lambda: store.drop(name), lambda: store.restore(name, 1)]
    for act in acts if name == "a.b" else [*acts, lambda: store.tag(name), lambda: store.at(name)]:
        with pytest.raises(ak.InputError) as refusal:
            act()
        assert repr(name) in str(refusal.value)
    assert files(store) == before


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_columns_and_keys_stay_text(store, name):
    key = f"{name} key"
    for start in ("2021-01", "2021-02"):
        store.ingest("x", monthly([1.5], start, **{key: name, "a": 0, name: 7.0}), keys=key)
    store.compact()
    view = store.as_of()
    assert (
        view.read("x", keys={key: name}, columns=[name])[[key, name]].to_numpy().tolist() == [[name, 7.0]] * 2
    )
    assert view.sql("SELECT * FROM x")[name].tolist() == [7.0, 7.0]
    training = view.training_set({key: [name], "decided_at": ["2022-01-01"]}, {name: ak.col(f"x.{name}")})
    assert training.to_pandas()[name].tolist() == [7.0]
    assert store.verify().ok
