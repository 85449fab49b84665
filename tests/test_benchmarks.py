"""Every benchmark, tiny and untimed: ours and the peers give the same answers."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import report
from benchmarks.measure import Result, Timing
from benchmarks.row import Isolated, assert_same
from benchmarks.worker import answer_of
from benchmarks.workloads import ROWS

SCALE = 0.002


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("bench")


@pytest.mark.parametrize("row", ROWS.values(), ids=list(ROWS))
def test_ours_and_the_peers_agree(row, root):
    folder = row.data.prepare(root, SCALE)
    ours = answer_of(row.ours(folder)()).reset_index(drop=True)
    peers = [peer for peer in row.peers.values() if not isinstance(peer, Isolated)]
    for peer in peers or [latest_sales]:
        row.check(ours, answer_of(peer(folder)()), folder)


def latest_sales(folder):
    """Stands in for Feast."""
    decisions = pd.read_parquet(folder / "decisions.parquet")
    pairs = decisions.reset_index().merge(pd.read_parquet(folder / "sales.parquet"), on="entity")
    known = pairs[pd.to_datetime(pairs["released_at"]) <= pairs["decided_at"]]
    newest = known.sort_values(["observed_at", "released_at"]).groupby("index")["value"].last()
    return lambda: decisions.assign(sales=newest)


@pytest.mark.parametrize(
    "wrong",
    [
        {"x": [1.0, 2.001, None]},
        {"x": [2.0, 1.0, None]},
        {"x": [1.0, 2.0, 0]},
        {"x": [1.0]},
        {"y": [1, 2, None]},
    ],
)
def test_a_different_answer_is_noticed(wrong):
    with pytest.raises(AssertionError):
        assert_same(pd.DataFrame({"x": [1.0, 2.0, np.nan]}), pd.DataFrame(wrong), None)


def test_the_ratio_is_to_the_fastest_peer_and_a_missing_peer_is_named():
    timings = {"ours": Timing(1, 3_000_000), "Polars": Timing(6, 2_000_000), "DuckDB": Timing(20, 9_000_000)}
    results = [Result(ROWS["panel"], timings), Result(ROWS["feast"], {"ours": timings["ours"]})]
    text = report.results_table(results)
    assert "| 6.00x | 5x, met | 10x, missed | 3 / 2, missed |" in text
    assert "Feast not run" in text
