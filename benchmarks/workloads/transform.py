"""A function that does nothing, called on each vintage of FRED-MD's industrial production."""

from functools import partial

import numpy as np
import pandas as pd

import asknown as ak
from benchmarks.row import Data, Row
from benchmarks.tools import write
from benchmarks.workloads.vintages import SOURCE


def generate(folder, scale):
    """The series' changes, and a decision at each of FRED-MD's releases. The scale has no effect."""
    rows = pd.read_parquet(SOURCE, columns=["date", "realtime_start", "INDPRO"])
    rows.columns = ["observed_at", "released_at", "value"]
    rows = rows.astype(dict.fromkeys(rows.columns[:2], "datetime64[us]")).sort_values(list(rows.columns[:2]))
    changes = rows[rows["value"] != rows.groupby("observed_at")["value"].shift()]
    write(folder / "changes.parquet", dict(changes.dropna().items()))
    write(folder / "decisions.parquet", {"decided_at": rows["released_at"].drop_duplicates().sort_values()})


def ingest(store, folder):
    store.ingest("production", folder / "changes.parquet", frequency="M")


def nothing(series):
    return series


def ours(folder):
    decisions = pd.read_parquet(folder / "decisions.parquet")

    def run():
        features = {"value": ak.col("production").transform(nothing)}
        return ak.Store(folder / "store").as_of().training_set(decisions, features).to_pandas()

    return run


def with_masks(clock, folder):
    """Indexes the history once, so that each vintage is one mask over two columns of times."""
    decisions = pd.read_parquet(folder / "decisions.parquet")

    def run():
        rows = pd.read_parquet(folder / "changes.parquet").set_index("observed_at")
        series, since = rows["value"], clock(rows["released_at"])
        until = clock(rows["released_at"].groupby(level=0).shift(-1, fill_value=pd.Timestamp("9999")))
        times = decisions["decided_at"].to_numpy()
        return decisions.assign(value=[nothing(series[(since <= t) & (t < until)]).iloc[-1] for t in times])

    return run


ROWS = [
    Row(
        "transform",
        "`transform` with a function that does nothing, on the 319 vintages of one series",
        Data("production", generate, ingest, SOURCE),
        ours,
        {
            "pandas": partial(with_masks, pd.Series),
            "pandas with NumPy masks": partial(with_masks, np.asarray),
        },
        must=2,
        is_in_release=False,
    )
]
