"""Forecasts US influenza admissions from each state's point of view: python examples/admissions.py FILE

The file holds `location`, `observed_at`, `released_at` and `value`: the weekly counts of the CDC's National
Healthcare Safety Network, as they changed from one snapshot to the next in the FluSight hub,
https://github.com/cdcepi/FluSight-forecast-hub. Counts are revised for weeks, so a share needs its total
from the same vintage.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa

import asknown as ak

ADMISSIONS = ak.col("admissions")
IS_STATE = ak.key("location") != "US"
STATES = ADMISSIONS.across("location", where=IS_STATE)
TOTAL = STATES.sum()
FEATURES = {
    "share": ADMISSIONS / TOTAL,
    "rank": ADMISSIONS.latest().across("location", where=IS_STATE).rank(),
    "smoothed": ADMISSIONS.ewm(span=4).mean(),
    "total": TOTAL,
    "total_change": TOTAL.diff(1),
}
LABELS = {"total_next_week": TOTAL.exact(1, wait="2w")}


def ingest(store: ak.Store, history: Path | pa.Table) -> None:
    store.ingest("admissions", history, keys="location", frequency="W-SAT")


def training_set(view: ak.View) -> ak.TrainingSet:
    """A decision for each state whenever its numbers change."""
    return view.training_set(view.decisions("admissions", "releases", where=IS_STATE), FEATURES, LABELS)


def score(training: ak.TrainingSet) -> pd.DataFrame:
    backtest = training.backtest(ak.evaluate.simple_model("linear"), refits="6mo")
    return ak.evaluate.score_regression(backtest, naive="total")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store = ak.Store(scratch)
        ingest(store, Path(sys.argv[1]))
        training = training_set(store.as_of())
        print(training.explain(), score(training), sep="\n\n")
