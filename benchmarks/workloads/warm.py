"""One series as it stood on each of 200 days, from a store that has been read once before."""

import numpy as np
import pandas as pd

import asknown as ak
from benchmarks.cutoffs import at_each_cutoff
from benchmarks.row import Data, Isolated, Row
from benchmarks.tools import DAY, MONTH, scaled, write

MONTHS = np.arange("1943-01", "2020-01", dtype="datetime64[M]")
ROWS_STORED = 13_000


def generate(folder, scale):
    """Every month's first release, and revisions in the five years after it. The scale sets the reads."""
    rng = np.random.default_rng(6)
    rank = rng.random((len(MONTHS), 60)) * np.arange(60)
    period, months_later = np.nonzero(rank < np.partition(rank, ROWS_STORED, axis=None)[ROWS_STORED])
    releases = {
        "observed_at": MONTHS[period].astype("datetime64[D]"),
        "released_at": MONTHS[period] + MONTH * (1 + months_later) + 6 * DAY,
        "value": rng.normal(6, 1, len(MONTHS))[period] + rng.normal(0, 0.1, len(period)),
    }
    write(folder / "series.parquet", releases)
    days = np.arange("1975-01-01", "2020-01-01", dtype="datetime64[D]")
    write(folder / "cutoffs.parquet", {"cutoff": rng.choice(days, scaled(200, scale) + 1, replace=False)})


def ingest(store, folder):
    store.ingest("series", folder / "series.parquet", frequency="M")


def ours(folder):
    store = ak.Store(folder / "store")
    return at_each_cutoff(folder, lambda cutoff: store.as_of(cutoff).read("series"))


def with_pandas(folder):
    """Holds each row's span in memory, so a read is one mask."""
    rows = pd.read_parquet(folder / "series.parquet")
    rows = rows.astype({"observed_at": "datetime64[us]", "released_at": "datetime64[us]"})
    superseded_at = rows.groupby("observed_at")["released_at"].shift(-1).fillna(pd.Timestamp("2200-01-01"))
    start, end = (
        clock.to_numpy("datetime64[D]").astype(np.int32) for clock in (rows["released_at"], superseded_at)
    )
    values = rows[["observed_at", "value"]]

    def read(cutoff):
        day = int(np.datetime64(cutoff, "D").astype(int))
        return values.take(np.flatnonzero((start <= day) & (day < end)))

    return at_each_cutoff(folder, read)


ROWS = [
    Row(
        "warm",
        "Warm `read` of 13,000 rows: 200 new cutoffs",
        Data("series", generate, ingest),
        ours,
        {"pandas": with_pandas, "ArcticDB": Isolated("arcticdb")},
    )
]
