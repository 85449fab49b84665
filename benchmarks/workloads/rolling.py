"""A long window over daily data that is rarely revised, against a peer that sees no revisions."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import asknown as ak
from benchmarks.packed import SortedDecisions, day, pack
from benchmarks.row import Data, Row, assert_same
from benchmarks.tools import DAY, beside, on_decisions, scaled, training_frame, write, write_decisions

DAYS = np.datetime64("2012-01-01") + DAY * np.arange(3_000)
WINDOW = 250
REVISED_SHARE = 0.001
SAMPLE = 500


def generate(folder, scale):
    rng = np.random.default_rng(3)
    entities = np.arange(scaled(2_000, scale))
    observed_at = np.tile(DAYS, len(entities))
    first = {
        "entity": entities.repeat(len(DAYS)),
        "observed_at": observed_at,
        "released_at": observed_at + DAY,
        "value": 100 * np.exp(rng.normal(0, 0.01, (len(entities), len(DAYS))).cumsum(axis=1)).ravel(),
    }
    revised = np.flatnonzero(rng.random(len(observed_at)) < REVISED_SHARE)
    revisions = {name: column[revised] for name, column in first.items()}
    revisions["released_at"] += DAY * rng.integers(1, 31, len(revised))
    revisions["value"] *= rng.normal(1, 0.05, len(revised))
    write(folder / "daily-first.parquet", first)
    write(folder / "daily-revisions.parquet", revisions)
    write_decisions(folder, rng, scaled(1_000_000, scale), entities, DAYS[0], DAYS[-1])


def ingest(store, folder):
    store.ingest("daily", str(folder / "daily-*.parquet"), keys=["entity"], frequency="D")


def ours(folder, decisions, window=WINDOW):
    recent = ak.col("daily").rolling(window)
    return training_frame(folder, decisions, features={"mean": recent.mean(), "std": recent.std()})


def with_polars(folder, decisions):
    """Rolls over the whole column and masks the windows that span entities, which is faster than `over`."""
    period, value = pack(day("observed_at")), pl.col("value")
    whole = period - period.shift(WINDOW - 1) == WINDOW - 1
    timeline = pl.scan_parquet(folder / "daily-first.parquet").select(
        key=pack(day("released_at")),
        mean=pl.when(whole).then(value.rolling_mean(WINDOW)),
        std=pl.when(whole).then(value.rolling_std(WINDOW)),
    )
    asked = SortedDecisions(pl.from_pandas(decisions).select(pack(day("decided_at"))).to_series())
    return beside(decisions, asked.look_up(timeline.collect()))


def check(ours, theirs, folder):
    """Against the peer where no revision is in the window, and directly for a sample of the rest."""
    first, revisions = (pd.read_parquet(folder / f"daily-{part}.parquet") for part in ("first", "revisions"))
    clocks = {"observed_at": "datetime64[us]", "released_at": "datetime64[us]"}
    pairs = ours[["entity", "decided_at"]].reset_index().merge(revisions.astype(clocks), on="entity")
    pairs["age"] = (pairs["decided_at"] - pairs["observed_at"]).dt.days
    pairs = pairs[(pairs["released_at"] <= pairs["decided_at"]) & (pairs["age"] <= WINDOW)]
    untouched = ~ours.index.isin(pairs["index"])
    assert_same(ours[untouched], theirs[untouched], folder)

    values = first["value"].to_numpy().reshape(-1, len(DAYS))
    sample = ours[~untouched].head(SAMPLE)
    expected = sample.assign(mean=np.nan, std=np.nan)
    for row, entity, decided_at in sample[["entity", "decided_at"]].itertuples():
        today = (decided_at - pd.Timestamp(DAYS[0])).days
        if today >= WINDOW:
            window, known = values[entity, today - WINDOW : today].copy(), pairs[pairs["index"] == row]
            window[-known["age"]] = known["value"]
            expected.loc[row, ["mean", "std"]] = window.mean(), window.std(ddof=1)
    assert_same(sample, expected, folder)


DAILY = Data("daily", generate, ingest)

ROWS = [
    Row(
        "rolling",
        "250-day mean and std: 2,000 entities, 6M rows, 1M decisions",
        DAILY,
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars)},
        must=1.5,
        aim=3,
        check=check,
        note=f"{REVISED_SHARE:.1%} of the values are revised, which reaches about one window in five. Polars "
        "reads first releases only. Its answers are compared where the window holds no revision; "
        f"{SAMPLE} of the others are compared with a direct computation.",
    )
]
