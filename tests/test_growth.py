"""What a store keeps and reads stays in proportion. Sizes are counted here, and times in `benchmarks`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import asknown as ak
from asknown._ingest import changes, ingest, selection
from asknown._storage import budget, parquet, release_log
from asknown._storage.dictionaries import sorted_dictionary
from tests.tables import cells, days, monthly

FIRST_DAY = np.datetime64("2020-01-01")


def snapshot(value):
    return pd.DataFrame({"observed_at": ["2019-01", "2019-02"], "value": [value, 0]})


def test_manifests_and_the_writers_cache_do_not_grow_with_the_snapshots(store, monkeypatch):
    monkeypatch.setattr(release_log, "_MOST_LISTED", 2)
    held = []
    for day in range(75):
        store.ingest("x", snapshot(1), snapshot=True, released_at=FIRST_DAY + np.timedelta64(day, "D"))
        held.append(len(store._log.cache._entries))
    sizes = [path.stat().st_size for path in sorted(Path(store.path).rglob("*.json"))]
    assert max(sizes[50:]) < max(sizes[:25]) + 50
    assert max(held[50:]) <= max(held[:25])
    assert store.describe("x").vintages == 75


@pytest.mark.parametrize("compacted", [False, True])
def test_releases_that_have_moved_to_a_file_still_count(store, monkeypatch, compacted):
    monkeypatch.setattr(release_log, "_MOST_LISTED", 1)

    def load():
        for day in range(0, 20, 4):
            yield store.ingest(
                "x", snapshot(1), snapshot=True, released_at=FIRST_DAY + np.timedelta64(day, "D")
            )
            yield store.ingest(
                "x", snapshot(1)[:0], snapshot=False, released_at=FIRST_DAY + np.timedelta64(day + 2, "D")
            )

    assert all(report.committed for report in load())
    if compacted:
        store.compact()
    assert not any(report.committed for report in load())

    # The empty release of 3 January leaves the correction standing, and the next snapshot undoes it.
    store.ingest("x", snapshot(9)[:1], snapshot=False, released_at="2020-01-02")
    store.vacuum(older_than="0s")
    reopened = ak.Store(store.path)
    history = reopened.as_of().history("x", end="2019-01")
    assert cells(history["value"]) == [1, 9, 1]
    assert days(history["released_at"]) == ["2020-01-01", "2020-01-02", "2020-01-05"]
    assert reopened.describe("x").vintages == 11
    assert reopened.verify().ok


def documents(count, text):
    keys = np.random.default_rng(0).permutation(count)
    return pd.DataFrame(
        {"k": keys, "observed_at": "2020-01", "released_at": "2020-02-01", "n": keys, "doc": map(text, keys)}
    )


@pytest.mark.parametrize("text", [lambda key: f"{key:>5000}", lambda key: "same " * 1000])
def test_long_text_is_read_sorted_and_stored_in_small_pieces(tmp_path, monkeypatch, text):
    """The limit gives each thread 100 kB of the 2 MB of text, and only a few such pieces may be in hand."""
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 50_000)
    monkeypatch.setattr(parquet, "_GROUP_BYTES_A_COLUMN", 0)
    monkeypatch.setattr(ingest, "_SMALLEST_PART_BYTES", 0)
    monkeypatch.setattr(budget, "cores", lambda: 1)
    sizes = []

    def watch(module, name, table_of):
        def watched(*arguments):
            result = original(*arguments)
            sizes.append(table_of(arguments, result).nbytes)
            return result

        original = getattr(module, name)
        monkeypatch.setattr(module, name, watched)

    watch(selection, "select", lambda arguments, batch: batch.table)
    watch(changes, "reconcile", lambda arguments, _: arguments[1])
    watch(parquet, "read_groups", lambda arguments, table: table)
    store, frame = ak.Store(tmp_path / "store", memory_limit="2400KB"), documents(400, text)
    frame.to_parquet(path := tmp_path / "a.parquet")
    store.ingest("x", path, keys="k")
    frame.assign(released_at="2020-03-01", n=-frame["k"]).to_parquet(path)
    store.ingest("x", path)
    store.compact()
    assert max(sizes) < 600_000

    read = store.as_of().read("x")
    assert (cells(read["n"]), cells(read["doc"])) == ([-k for k in range(400)], list(map(text, range(400))))
    files = store._state().dataset("x").files
    assert (files.width(["n"]), files.width()) == (4, 5 + 5000 // 8)


@pytest.mark.parametrize("limit", [None, "200KB"])
def test_a_range_of_text_keys_carries_only_its_own_words(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(budget, "_RANGE_BYTES", 4000)
    words, compare = [], changes.reconcile

    def watched(stored, stated, *rest):
        words.extend(len(stated[name].chunk(0).dictionary) / len(stated) for name in ("user", "id"))
        return compare(stored, stated, *rest)

    monkeypatch.setattr(changes, "reconcile", watched)
    ids = [f"{number:x}" for number in np.random.default_rng(0).integers(2**60, size=1000)]
    events = pd.DataFrame({"user": ids, "id": ids[::-1], "observed_at": "2020-01-01"})
    store = ak.Store(tmp_path, memory_limit=limit)
    log = {"frequency": "events", "event_id": "id", "since": "2020-01-01", "reported_within": "1d"}
    store.ingest("x", events, keys="user", released_at="2020-01-02", **log)
    assert len(words) > 10 and max(words) <= 1
    assert store.as_of().read("x")[["user", "id"]].values.tolist() == sorted(
        map(list, zip(ids, ids[::-1], strict=True))
    )


@given(
    st.lists(
        st.tuples(st.sampled_from(["", "abcdefg", "abcdefgh"]), st.text("\0abcŁ😀", max_size=4)).map("".join)
    )
)
def test_a_dictionary_is_sorted_as_python_sorts_text(words):
    result = sorted_dictionary(pa.array(words, pa.string()).dictionary_encode())
    assert (result.to_pylist(), result.dictionary.to_pylist()) == (words, sorted(set(words)))


def test_only_an_ingest_that_spills_needs_a_temporary_folder(tmp_path, monkeypatch):
    store, parts = ak.Store(tmp_path, memory_limit=100), [monthly([1]), monthly([2], "2021-02")]
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert store.ingest("x", parts[0]).new == 1
    with pytest.raises(ak.StoreError, match=r"no temporary folder.*gone.*larger memory_limit="):
        store.ingest("x", parts)
    assert ak.Store(tmp_path, memory_limit="1GB").ingest("x", parts).new == 1
