"""What a store keeps and reads stays in proportion. Sizes are counted here, and times in `benchmarks`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from asknown._storage import release_log
from tests.tables import cells, days

FIRST_DAY = np.datetime64("2020-01-01")


def snapshot(value):
    return pd.DataFrame({"observed_at": ["2019-01", "2019-02"], "value": [value, 0]})


def test_manifests_and_the_writers_cache_do_not_grow_with_the_snapshots(store, monkeypatch):
    monkeypatch.setattr(release_log, "_MOST_LISTED", 2)
    held = []
    for day in range(75):
        store.ingest("x", snapshot(1), snapshot=True, released_at=FIRST_DAY + day)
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
            yield store.ingest("x", snapshot(1), snapshot=True, released_at=FIRST_DAY + day)
            yield store.ingest("x", snapshot(1)[:0], snapshot=False, released_at=FIRST_DAY + day + 2)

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
