"""Every benchmark, tiny and untimed: ours and the peers give the same answers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import own_code_growth, report, shapes
from benchmarks.catalogue import ROWS
from benchmarks.command import main
from benchmarks.measure import Result, Timing
from benchmarks.row import Isolated, assert_same
from benchmarks.worker import answer_of
from benchmarks.workloads import own_code

SCALE = 0.002


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("bench")


@pytest.mark.parametrize("row", [*ROWS.values(), *shapes.ROWS.values()], ids=lambda row: row.name)
def test_ours_and_the_peers_agree(row, root):
    if row.data.is_absent:
        pytest.skip(f"{row.data.source} is absent")
    folder = row.data.prepare(root, SCALE)
    ours = answer_of(row.ours(folder)()).reset_index(drop=True)
    peers = [peer for peer in row.peers.values() if not isinstance(peer, Isolated)]
    stand_ins = {"feast": latest_sales, "vintages": rows_in_force, "qlib": ROWS["alpha158"].peers["Polars"]}
    stand_ins["stocks_qlib"] = ROWS["stocks"].peers["Polars"]
    for peer in peers or [row.release or stand_ins[row.name]]:
        row.check(ours, answer_of(peer(folder)()), folder)


def rows_in_force(folder):
    """Stands in for the release."""
    rows = pd.read_parquet(folder / "history.parquet")
    frames = [
        rows[rows["realtime_start"] <= cutoff].drop_duplicates("date", keep="last")
        for cutoff in pd.read_parquet(folder / "cutoffs.parquet")["cutoff"]
    ]
    table = pd.concat(frames).drop(columns=["realtime_start", "realtime_end"]).dropna(axis=1, how="all")
    return lambda: table.rename(columns={"date": "observed_at"}).astype({"observed_at": "datetime64[us]"})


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
    timings = {"ours": Timing(1, 3_000_000), "Polars": Timing(3, 2_000_000), "DuckDB": Timing(20, 9_000_000)}
    results = [Result(ROWS["panel"], timings), Result(ROWS["feast"], {"ours": timings["ours"]})]
    text = report.results_table(results)
    assert "| 3.00x | 3 / 2 |" in text
    assert list(report.shortfalls(results[0])) == [
        "panel misses its aim of 4x",
        "panel takes more memory than its fastest peer",
    ]
    assert "Feast not run" in text


def test_the_release_is_reported_apart_and_sets_the_ratio_only_where_there_is_no_peer():
    timings = {"ours": Timing(2, None), "release": Timing(1, None), "Polars": Timing(6, None)}
    text = report.results_table([Result(ROWS["panel"], timings), Result(ROWS["prepare"], timings)])
    assert "| 1 s, 0.50x | Polars 6 s, DuckDB not run, plain Polars not run | 3.00x |" in text
    assert "| 1 s, 0.50x |  | 0.50x |" in text
    assert list(report.shortfalls(Result(ROWS["prepare"], timings)))[:2] == [
        "prepare is slower than the release",
        "prepare misses its must of 5x",
    ]


def test_a_row_whose_data_is_absent_is_skipped_with_a_note(tmp_path, monkeypatch, capsys):
    row = replace(ROWS["retail"], data=replace(ROWS["retail"].data, source=tmp_path / "nothing.parquet"))
    monkeypatch.setattr("sys.argv", ["benchmarks"])
    assert main("benchmarks", "", {"retail": row}) == 0
    assert "nothing.parquet is absent" in capsys.readouterr().out


@pytest.mark.skipif(own_code.DATA.is_absent, reason="FRED-MD's history is absent")
def test_deriving_fred_md_after_a_release_takes_one_call(root):
    assert own_code_growth.calls_after_a_release(own_code.DATA.prepare(root, SCALE)) == (3, 1)
