"""The 103 formulas of Qlib's Alpha158 that need only arithmetic, lags, and a window's mean, sum, std, min or max.

The prices are random walks on trading days, published on their own day and never revised. There is a decision
at each row, in the file's order, so the peers join nothing.
"""

from functools import partial

import numpy as np
import polars as pl

import asknown as ak
from benchmarks.packed import ENTITY
from benchmarks.row import Data, Isolated, Row
from benchmarks.tools import beside, on_decisions, scaled, training_frame, write

DAYS = np.busday_offset("2010-01-04", np.arange(2_500))
FIELDS = ("open", "high", "low", "close", "vwap", "volume")
WINDOWS = (5, 10, 20, 30, 60)
TINY = 1e-12


def generate(folder, scale):
    """Qlib stores 32-bit floats, so every value is one that they hold exactly."""
    rng = np.random.default_rng(9)
    entities = np.array([f"S{number:05}" for number in range(scaled(400, scale))], object)
    shape = (len(entities), len(DAYS))
    close = 50 * np.exp(rng.normal(0, 0.02, shape).cumsum(axis=1))
    opening = close * np.exp(rng.normal(0, 0.01, shape))
    high = np.maximum(opening, close) * rng.uniform(1.001, 1.02, shape)
    low = np.minimum(opening, close) * rng.uniform(0.98, 0.999, shape)
    values = (opening, high, low, close, rng.uniform(low, high), rng.lognormal(13, 0.5, shape).round())
    fields = {
        name: x.ravel().astype(np.float32).astype(float) for name, x in zip(FIELDS, values, strict=True)
    }
    entity, days = entities.repeat(len(DAYS)), np.tile(DAYS, len(entities))
    write(folder / "bars.parquet", {"entity": entity, "observed_at": days, "released_at": days, **fields})
    write(folder / "decisions.parquet", {"entity": entity, "decided_at": days.astype("datetime64[us]")})


def ingest(store, folder):
    store.ingest("bars", folder / "bars.parquet", keys=["entity"], frequency="irregular")


def formulas(field, lag, window, greater, less):
    """Under Qlib's names, and built from one library's operators."""
    opening, high, low, close, vwap, volume = map(field, FIELDS)
    found = {"KLEN": (high - low) / opening}
    candle = {
        "KMID": close - opening,
        "KUP": high - greater(opening, close),
        "KLOW": less(opening, close) - low,
        "KSFT": 2 * close - high - low,
    }
    for name, part in candle.items():
        found |= {name: part / opening, f"{name}2": part / (high - low + TINY)}
    found |= {"OPEN0": opening / close, "HIGH0": high / close, "LOW0": low / close, "VWAP0": vwap / close}
    before = lag(close, 1)
    turnover = (close / before - 1).abs() * volume
    for n in WINDOWS:
        highest, lowest = window(high, n, "max"), window(low, n, "min")
        rose, fell = window(close > before, n, "mean"), window(close < before, n, "mean")
        rolling = {
            "ROC": lag(close, n) / close,
            "MA": window(close, n, "mean") / close,
            "STD": window(close, n, "std") / close,
            "MAX": highest / close,
            "MIN": lowest / close,
            "RSV": (close - lowest) / (highest - lowest + TINY),
            "CNTP": rose,
            "CNTN": fell,
            "CNTD": rose - fell,
            "VMA": window(volume, n, "mean") / (volume + TINY),
            "VSTD": window(volume, n, "std") / (volume + TINY),
            "WVMA": window(turnover, n, "std") / (window(turnover, n, "mean") + TINY),
        }
        for name, change in {"SUM": close - before, "VSUM": volume - lag(volume, 1)}.items():
            up, down = window(greater(change, 0), n, "sum"), window(greater(-change, 0), n, "sum")
            moved = window(change.abs(), n, "sum") + TINY
            rolling |= {f"{name}P": up / moved, f"{name}N": down / moved, f"{name}D": (up - down) / moved}
        found |= {f"{name}{n}": term for name, term in rolling.items()}
    return found


def ours(folder, decisions):
    """The greater and the less of two are spelt with `abs`, so that the release runs the same expressions."""
    features = formulas(
        field=lambda name: ak.col(f"bars.{name}"),
        lag=lambda x, k: x.lag(k),
        window=lambda x, n, statistic: getattr(x.rolling(n), statistic)(),
        greater=lambda a, b: (a + b + (a - b).abs()) / 2,
        less=lambda a, b: (a + b - (a - b).abs()) / 2,
    )
    return training_frame(folder, decisions, features=features)


def polars_table(folder, further=None):
    """Computes each lag, each window's input and each window once, over a sorted integer for the entity.

    `further` gives more formulas. It takes `window`, and a function for each of those three stages.
    """
    lags, inputs, windows = {}, {}, {}

    def once(stage, term):
        stage[name := str(hash(term.meta.serialize()))] = term
        return pl.col(name)

    def window(x, n, statistic):
        x = x if x.meta.is_column() else once(inputs, x.cast(pl.Float64))
        name = f"{x} {n} {statistic}"
        windows[name] = getattr(x, f"rolling_{statistic}")(n).over(ENTITY)
        return pl.col(name)

    features = formulas(
        field=pl.col,
        lag=lambda x, k: once(lags, x.shift(k).over(ENTITY)),
        window=window,
        greater=lambda a, b: pl.max_horizontal(a, b) if isinstance(b, pl.Expr) else a.clip(lower_bound=b),
        less=pl.min_horizontal,
    )
    if further:
        features |= further(window, *(partial(once, stage) for stage in (lags, inputs, windows)))
    bars = pl.scan_parquet(folder / "bars.parquet").select(ENTITY.rle_id(), *FIELDS).collect().rechunk()
    staged = bars.set_sorted("entity").with_columns(**lags).with_columns(**inputs).with_columns(**windows)
    return staged.select(**{name: term.fill_null(np.nan) for name, term in features.items()})


def with_polars(folder, decisions, further=None):
    return beside(decisions, {column.name: column.to_numpy() for column in polars_table(folder, further)})


def check_qlib(ours, theirs, folder):
    """Qlib computes in 32-bit floats, and gives a value where a window is not yet full."""
    assert sorted(ours) == sorted(theirs), f"columns differ: {list(ours)} and {list(theirs)}"
    full = ours.notna().all(axis=1)
    assert full.mean() == 1 - max(WINDOWS) / len(DAYS), "ours is null in other rows than the first of each"
    for name in ours:
        if ours[name].dtype.kind == "f":
            np.testing.assert_allclose(
                ours[name][full], theirs[name][full], rtol=1e-4, atol=1e-4, err_msg=name
            )
        else:
            assert (ours[name] == theirs[name]).all(), f"{name} differs"


BARS = Data("bars", generate, ingest)

ROWS = [
    Row(
        "alpha158",
        "103 of Alpha158's formulas: 400 stocks, 1M rows, a decision at each",
        BARS,
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars)},
        must=3,
        aim=6,
        note="Polars keeps the stocks apart with `over`.",
    ),
    Row(
        "qlib",
        "The same, against Qlib",
        BARS,
        partial(on_decisions, ours),
        {"Qlib": Isolated("qlib")},
        must=10,
        aim=20,
        is_in_release=False,  # The row above has timed the release on this work.
        check=check_qlib,
        note="Qlib runs its own text of the formulas from its own binary files, with a process for each core. It "
        "computes in 32-bit floats, so it is compared to four digits, where every window is full.",
    ),
]
