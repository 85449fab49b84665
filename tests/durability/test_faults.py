"""A fault at each file operation of a commit, and the order of those operations."""

import errno
import os
import shutil
from datetime import timedelta
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import asknown as ak
from asknown._storage import commit
from stress.batches import audit, held, ingest
from tests.durability.disk import Died, Disk, full
from tests.tables import files


def unnamed(store):
    manifests = "".join(path.read_text() for path in Path(store.path).rglob("*.json"))
    return [path for path in Path(store.path).rglob("*.parquet") if path.name not in manifests]


@pytest.mark.parametrize("fault", [full, Died])
@pytest.mark.parametrize("stored", [0, 1, 7], ids=["first", "append", "merge"])
def test_an_ingest_is_whole_or_absent_whichever_operation_fails(tmp_path, stored, fault):
    (tmp_path / "before").mkdir()
    for number in range(stored):
        ingest(ak.Store(tmp_path / "before"), number)
    before, outcomes = set(range(stored)), set()
    for failing in count():
        store = ak.Store(shutil.copytree(tmp_path / "before", tmp_path / str(failing)))
        with pytest.MonkeyPatch.context() as patch:
            disk = Disk(patch, lambda place, *_, at=failing: fault() if place == at else None)
            try:
                said = "done" if ingest(store, stored).committed else "nothing"
            except ak.StoreError as error:
                assert "No space left" in str(error) and store.path in str(error)
                said = "unknown" if "may have gone through" in str(error) else "failed"
            except Died:
                said = "died"
        if len(disk.operations) <= failing:
            break
        committed = held(ak.Store(store.path)) - before == {stored}
        outcomes.add((said, committed))
        if said == "failed":
            assert unnamed(store) == []
        assert ingest(store, stored).committed != committed
        audit(store, before | {stored})
    assert outcomes == (
        {("died", False), ("died", True)}
        if fault is Died
        else {("failed", False), ("unknown", True), ("done", True)}
    )


@pytest.mark.parametrize(
    "act",
    [
        lambda store: store.compact(),
        lambda store: store.tag("t"),
        lambda store: store.restore("shared", 3),
        lambda store: store.vacuum(older_than="0s"),
    ],
    ids=["compact", "tag", "restore", "vacuum"],
)
def test_dying_at_any_operation_of_upkeep_loses_nothing(tmp_path, act):
    before = ak.Store(tmp_path / "before")
    for number in (0, 1, 2):
        ingest(before, number)
        if number == 1:
            before.compact()
    for failing in count():
        store = ak.Store(shutil.copytree(before.path, tmp_path / str(failing)))
        with pytest.MonkeyPatch.context() as patch:
            Disk(patch, lambda place, *_, at=failing: Died() if place == at else None)
            try:
                act(store)
                break
            except Died:
                pass
        is_restored = store.log()["operation"].iloc[-1] == "restore"
        assert held(store) == ({0, 1} if is_restored else {0, 1, 2})
        assert store.verify().ok
    assert failing > 5


def test_whatever_a_manifest_needs_is_synced_before_it_appears(tmp_path, monkeypatch):
    store, disk = ak.Store(tmp_path / "new" / "store"), Disk(monkeypatch)
    for number in range(9):
        disk.operations.clear()
        ingest(store, number)
        unsynced, made = set(), set()
        for verb, path in disk.operations:
            if verb == "link":
                assert unsynced == set()
            if verb == "mark":
                assert unsynced == set(), "the mark must not outlast its manifest"
            if verb in ("create", "link"):
                unsynced.add(path.parent)
            elif verb == "write":
                unsynced.add(path)
            elif verb == "mkdir" and number == 0 and path not in made:
                made.add(path)
                unsynced |= {parent for parent in path.parents if parent.is_relative_to(tmp_path)}
            elif verb == "fsync":
                unsynced.discard(path)
        assert unsynced == set()
        assert [verb for verb, _ in disk.operations].count("link") == 1


@pytest.mark.parametrize("rely", [lambda store: ingest(store, 1), lambda store: store.tag("t")])
def test_a_commit_whose_writer_died_before_syncing_is_synced_before_it_is_relied_on(store, rely):
    ingest(store, 0)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Died):
        dying = Disk(patch, lambda *_: Died() if "link" in dict(dying.operations) else None)
        ingest(store, 1)
    with pytest.MonkeyPatch.context() as patch:
        disk = Disk(patch)
        rely(store)
    assert len(store.log()) == 2
    first = next(step for step in disk.operations if step[0] in ("fsync", "link"))
    assert first == ("fsync", Path(store.path, "datasets/shared/_log"))


def test_a_link_that_is_reported_lost_but_was_made_is_a_commit(store, monkeypatch):
    def repeated(draft, path, link=os.link):
        link(draft, path)
        link(draft, path)

    monkeypatch.setattr(os, "link", repeated)
    assert ingest(store, 0).committed
    audit(store, {0})


def test_a_filesystem_without_links_is_refused(store, monkeypatch):
    Disk(monkeypatch, lambda _, verb, path: OSError(errno.EPERM, "") if verb == "link" else None)
    with pytest.raises(ak.StoreError, match="needs a filesystem with hard links"):
        ingest(store, 0)
    assert files(store) == []


def test_a_writer_past_the_deadline_commits_nothing(store, monkeypatch):
    monkeypatch.setattr(commit, "DEADLINE", timedelta(0))
    with pytest.raises(ak.StoreError, match="was not committed"):
        ingest(store, 0)
    assert files(store) == []


@pytest.mark.parametrize("act", [lambda store: ingest(store, 3), lambda store: store.compact()])
def test_the_loser_of_a_race_tries_again_and_leaves_nothing_behind(store, meanwhile, act):
    ingest(store, 0), ingest(store, 1)
    meanwhile(os, "link", lambda: ingest(ak.Store(store.path), 2))
    act(store)
    assert len(store.log()) == 4
    assert unnamed(store) == []
    audit(store, {0, 1, 2})


def test_a_conflict_is_looked_for_again_after_a_lost_race(store, meanwhile):
    def state(value):
        rows = {"observed_at": ["2020-01"], "released_at": ["2020-02-05"], "value": [value]}
        store.ingest("x", pd.DataFrame(rows))

    meanwhile(os, "link", lambda: state(1.0))
    with pytest.raises(ak.ConflictError):
        state(2.0)
    assert store.as_of().read("x")["value"].tolist() == [1.0]
    assert unnamed(store) == []
