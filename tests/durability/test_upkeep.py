"""Restoring, dropping and vacuuming, alone and in races."""

import json
import os
import time
from pathlib import Path

import pytest

import asknown as ak
from asknown._storage import parquet, upkeep
from asknown._storage.log import Log
from asknown.cli import main
from stress.batches import held, ingest
from tests.tables import files, monthly


@pytest.fixture
def compacted(store):
    """Versions 1 and 2 add a batch each, and version 3 needs the files of neither."""
    ingest(store, 0), ingest(store, 1)
    store.compact()
    return store


def age(paths, hours):
    for path in paths:
        os.utime(path, (time.time() - hours * 3600,) * 2)


def test_a_restore_is_a_new_commit_and_can_be_undone(compacted):
    view = compacted.as_of()
    assert compacted.restore("shared", 1) == compacted.restore("SHARED", 1) == 4
    assert held(compacted) == {0}
    assert set(view.read("shared")["batch"]) == {0, 1}
    compacted.restore("shared", 3)
    assert held(compacted) == {0, 1}
    assert compacted.log()["operation"].tolist() == ["ingest", "ingest", "compact", "restore", "restore"]


@pytest.mark.parametrize(
    ("name", "version", "message"),
    [
        ("shared", 0, "versions 1 to 3"),
        ("shared", 4, "versions 1 to 3"),
        ("shared", "1", "not a version"),
        ("shared", True, "not a version"),
        ("shred", 1, "Did you mean 'shared'"),
    ],
)
def test_a_bad_restore_is_refused(compacted, name, version, message):
    with pytest.raises(ak.InputError, match=message):
        compacted.restore(name, version)


def test_a_damaged_version_is_not_restored(store):
    ingest(store, 0)
    (first,) = Path(store.path).rglob("*.parquet")
    ingest(store, 1), store.compact()
    first.unlink()
    with pytest.raises(ak.StoreError, match=first.name):
        store.restore("shared", 1)
    assert held(store) == {0, 1}


def test_a_drop_frees_the_name_and_spares_tags_and_can_be_undone(compacted):
    compacted.tag("before")
    compacted.drop("shared")
    assert "shared" not in compacted
    with pytest.raises(ak.InputError, match="is dropped"):
        compacted.restore("shared", 4)
    compacted.ingest("shared", monthly([1.0, 2.0]))
    assert compacted.as_of().read("shared")["value"].tolist() == [1.0, 2.0]
    compacted.vacuum(older_than="0s")
    assert held(compacted.at("before")) == {0, 1}
    compacted.restore("shared", 3)
    assert held(compacted) == {0, 1}
    assert compacted.verify().ok


@pytest.mark.parametrize(
    "act", [ak.Store.compact, ak.Store.vacuum, lambda s: s.drop("shared"), lambda s: s.restore("shared", 1)]
)
def test_a_tag_is_read_only(compacted, act):
    compacted.tag("t")
    with pytest.raises(ak.StoreError, match="read-only"):
        act(compacted.at("t"))


def test_a_vacuum_removes_only_its_own_old_unnamed_files(compacted):
    compacted.tag("t")
    old = [
        f"datasets/never/{'a' * 24}.parquet",
        f"datasets/shared/_log/00000004.json.{'b' * 16}.tmp",
        f"datasets/shared/{'c' * 24}.parquet",
        f"tags/u.json.{'d' * 16}.tmp",
    ]
    young = f"datasets/shared/{'e' * 24}.parquet"
    for name in [*old, young, "datasets/shared/mine.parquet"]:
        Path(compacted.path, name).parent.mkdir(exist_ok=True)
        Path(compacted.path, name).write_text("12345")
    age(before := files(compacted), 25)
    age([Path(compacted.path, young)], 13)
    assert compacted.vacuum(dry_run=True).files == tuple(old)
    assert files(compacted) == before
    assert str(compacted.vacuum()) == "Removed 4 files, 20 bytes."
    assert set(before) - set(files(compacted)) == {f"{compacted.path}/{name}" for name in old}
    assert young not in compacted.vacuum(older_than="0s").files


def test_giving_up_versions_is_explicit_and_counts_from_their_replacement(compacted):
    age(before := files(compacted), 1000)
    assert compacted.vacuum().files == compacted.vacuum(older_than="1h").files == ()
    planned = compacted.vacuum(older_than="0s", dry_run=True).files
    assert files(compacted) == before
    assert compacted.vacuum(older_than="0s").files == planned and len(planned) == 2
    assert compacted.vacuum(older_than="0s").files == ()
    assert compacted.log()["operation"].tolist()[3:] == ["vacuum"]
    assert held(compacted) == {0, 1} and compacted.verify().ok
    compacted.drop("shared"), ingest(compacted, 2)
    with pytest.raises(ak.InputError, match="was given up"):
        compacted.restore("shared", 1)


def test_a_live_view_of_a_version_that_was_given_up_fails_aloud(store):
    ingest(store, 0), ingest(store, 1)
    view = ak.Store(store.path).as_of()
    store.compact(), store.vacuum(older_than="0s")
    with pytest.raises(ak.StoreError, match=r"is missing.*vacuum"):
        view.read("shared")


def test_old_versions_stay_while_the_current_one_is_damaged(compacted):
    newest = Path(compacted.path, "datasets/shared", compacted._log.current("shared").files[0].path)
    newest.write_bytes(newest.read_bytes()[::-1])
    with pytest.raises(ak.StoreError, match=newest.name):
        compacted.vacuum(older_than="0s")
    compacted.restore("shared", 2)
    assert held(compacted) == {0, 1}


def test_a_restore_that_loses_to_a_vacuum_is_refused(compacted, meanwhile):
    meanwhile(Log, "publish", lambda: compacted.vacuum(older_than="0s"))
    with pytest.raises(ak.InputError, match="was given up"):
        compacted.restore("shared", 1)
    assert held(compacted) == {0, 1}


def test_a_vacuum_that_loses_to_a_restore_keeps_its_files(compacted, meanwhile):
    meanwhile(Log, "publish", lambda: compacted.restore("shared", 1))
    assert len(compacted.vacuum(older_than="0s").files) == 1
    assert held(ak.Store(compacted.path)) == {0} and compacted.verify().ok


def test_a_tag_that_loses_to_a_vacuum_is_not_made(store, meanwhile):
    ingest(store, 0), ingest(store, 1)
    meanwhile(Log, "publish_tag", lambda: (store.compact(), store.vacuum(older_than="0s")))
    with pytest.raises(ak.StoreError, match="Tag again"):
        store.tag("t")
    assert store.tags() == [] and store.verify().ok


def test_a_tag_that_lands_during_a_vacuum_is_spared(compacted, meanwhile):
    pins = {"shared": compacted._state().dataset("shared").pin.model_copy(update={"version": 1})}
    meanwhile(Log, "publish", lambda: upkeep.tag(compacted._log, "late", pins))
    assert len(compacted.vacuum(older_than="0s").files) == 1
    assert held(ak.Store(compacted.path).at("late")) == {0} and compacted.verify().ok


def test_an_ingest_whose_version_is_given_up_under_it_tries_again(store, meanwhile):
    ingest(store, 0), ingest(store, 1)
    meanwhile(parquet, "read_footer", lambda: (store.compact(), store.vacuum(older_than="0s")))
    assert ingest(ak.Store(store.path), 2).committed
    assert held(store) == {0, 1, 2}


def test_the_commands(compacted, capsys):
    def run(command, *arguments):
        with pytest.raises(SystemExit) as stop:
            main([command, compacted.path, *arguments])
        return stop.value.code, capsys.readouterr().out

    assert run("restore", "shared", "2") == (0, "shared: version 4 is as version 2 was\n")
    assert run("compact") == run("drop", "shared") == (0, "")
    operations = [row["operation"] for row in json.loads(run("log", "--format", "json")[1])]
    assert operations[3:] == ["restore", "compact", "drop"]
    assert run("vacuum", "--older-than", "0s", "--dry-run")[1].startswith("Would remove 4 files")
    assert run("verify") == (0, "1 datasets, 6 versions, 4 files, 0 tags: ok\n")
    (path := next(Path(compacted.path).rglob("*.parquet"))).unlink()
    status, printed = run("verify", "--json")
    assert status == 1 and path.name in json.loads(printed)["problems"][0]
