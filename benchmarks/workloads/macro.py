"""Monthly snapshots shaped like FRED-MD: 120 series from 1959, three features of each.

Each vintage revises the last months of most series and rebases a few, and some series come late.
The first 100 decisions are older than the first vintage.
"""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

import asknown as ak
from benchmarks.row import Data, Row
from benchmarks.tools import DAY, MONTH, on_decisions, scaled, training_frame, write

MONTHS = np.arange("1959-01", "2025-01", dtype="datetime64[M]")
SUFFIXES = ("", "_growth", "_mean")


def generate(folder, scale):
    """The scale sets the number of vintages up to 1, and the number of series throughout."""
    rng = np.random.default_rng(5)
    names = [f"s{number:03}" for number in range(scaled(120, scale))]
    vintages = scaled(300, min(1, scale**0.5))
    values = 100 * np.exp(rng.normal(0.002, 0.01, (len(MONTHS), len(names))).cumsum(axis=0))
    values[np.arange(len(MONTHS))[:, None] < rng.choice([0, 0, 0, 12, 400], len(names))] = np.nan
    months_late = rng.choice([0, 0, 0, 1, 2], len(names))
    revised = rng.random(len(names)) < 0.75
    snapshots = []
    for end in range(len(MONTHS) - vintages, len(MONTHS)):
        values[end - 5 : end, revised] *= rng.normal(1, 0.002, (5, revised.sum()))
        values[:, revised & (rng.random(len(names)) < 1 / 60)] *= 0.9
        published = np.where(np.arange(end)[:, None] < end - months_late, values[:end], np.nan)
        clocks = {"observed_at": MONTHS[:end], "released_at": MONTHS[end] + 19 * DAY}
        snapshots.append(pd.DataFrame(published, columns=names).assign(**clocks))
    write(folder / "vintages.parquet", dict(pd.concat(snapshots).items()))
    month_ends = (MONTHS[-(vintages * 4 // 3) :] + MONTH).astype("datetime64[D]") - DAY
    write(folder / "decisions.parquet", {"decided_at": rng.permutation(month_ends).astype("datetime64[us]")})


def ingest(store, folder):
    store.ingest("macro", folder / "vintages.parquet", frequency="M", snapshot=True)


def series_names(folder):
    return [name for name in pq.read_schema(folder / "vintages.parquet").names if not name.endswith("_at")]


def ours(folder):
    features = {}
    for name in series_names(folder):
        x = ak.col(f"macro.{name}")
        terms = (x, x.pct_change(12), x.rolling(6).mean())
        features |= {name + suffix: term for suffix, term in zip(SUFFIXES, terms, strict=True)}
    return on_decisions(training_frame, folder, features=features)


def with_pandas(folder, decisions):
    """Computes only at each series' newest month, and for all the series at once."""
    table = pd.read_parquet(folder / "vintages.parquet")
    names = table.columns.drop(["observed_at", "released_at"])
    releases, starts = np.unique(table["released_at"], return_index=True)
    series = np.arange(len(names))
    features = np.full((len(releases) + 1, len(SUFFIXES), len(names)), np.nan)
    for number, vintage in enumerate(np.split(table[names].to_numpy(), starts[1:]), start=1):
        newest = len(vintage) - 1 - np.isnan(vintage[::-1]).argmin(axis=0)
        rows = newest - np.arange(13)[:, None]
        lags = np.where(rows >= 0, vintage[rows, series], np.nan)
        features[number] = lags[0], lags[0] / lags[12] - 1, lags[:6].mean(axis=0)
    known = features[releases.searchsorted(decisions["decided_at"], side="right")]
    columns = [name + suffix for suffix in SUFFIXES for name in names]
    return decisions.join(pd.DataFrame(known.reshape(len(decisions), -1), columns=columns))


ROWS = [
    Row(
        "macro",
        "120 series, 3 features each: 400 month ends, 300 vintages",
        Data("macro", generate, ingest),
        ours,
        {"pandas": partial(on_decisions, with_pandas)},
    )
]
