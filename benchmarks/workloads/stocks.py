"""All of Qlib's Alpha158, as `examples/alpha158.py` writes it, on the bars of the `alpha158` row."""

from functools import partial

import polars as pl

from benchmarks.packed import ENTITY
from benchmarks.row import Isolated, Row
from benchmarks.tools import on_decisions, training_frame
from benchmarks.workloads.alpha158 import BARS, WINDOWS, check_qlib, with_polars
from examples.alpha158 import alpha158

SPARE_BITS = 2**28 - 1


def ours(folder, decisions):
    return training_frame(folder, decisions, features=alpha158("bars"))


def further_formulas(window, as_lag, as_input, as_window):
    """The 55 that need a regression or an ordering."""
    close, volume, place = pl.col("close"), pl.col("volume"), as_lag(pl.int_range(pl.len()).over(ENTITY))
    growth, swell = (x / as_lag(x.shift(1).over(ENTITY)) for x in (close, volume))
    pairs = {
        "CORR": (close, as_input((volume + 1).log())),
        "CORD": (as_input(growth), as_input((swell + 1).log())),
    }
    # Polars has no rolling arg_max. The prices are 32-bit floats, so their spare low bits can carry the place.
    highs = as_input(pl.col("high").reinterpret(dtype=pl.Int64) + SPARE_BITS - place)
    lows = as_input(pl.col("low").reinterpret(dtype=pl.Int64) + place)
    days, found = as_input(place.cast(pl.Float64)), {}
    for n in WINDOWS:
        mean, std = window(close, n, "mean"), window(close, n, "std")
        slope = as_window(pl.rolling_cov(close, days, window_size=n).over(ENTITY)) * (12 / n / (n + 1))
        highest = SPARE_BITS - (window(highs, n, "max") & SPARE_BITS) - place + n
        lowest = (window(lows, n, "min") & SPARE_BITS) - place + n
        rolling = {
            "BETA": slope / close,
            "RSQR": (slope / std) ** 2 * (n * (n + 1) / 12),
            "RESI": (close - mean - slope * ((n - 1) / 2)) / close,
            "QTLU": close.rolling_quantile(0.8, "linear", n).over(ENTITY) / close,
            "QTLD": close.rolling_quantile(0.2, "linear", n).over(ENTITY) / close,
            "RANK": close.rolling_rank(n).over(ENTITY) / n,
            "IMAX": highest / n,
            "IMIN": lowest / n,
            "IMXD": (highest - lowest) / n,
        }
        rolling |= {name: pl.rolling_corr(*pair, window_size=n).over(ENTITY) for name, pair in pairs.items()}
        found |= {f"{name}{n}": term for name, term in rolling.items()}
    return found


ROWS = [
    Row(
        "stocks",
        "All 158 of Alpha158's formulas: 400 stocks, 1M rows, a decision at each",
        BARS,
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars, further=further_formulas)},
        must=2,
        aim=4,
        is_in_release=False,
    ),
    Row(
        "stocks_qlib",
        "The same, against Qlib",
        BARS,
        partial(on_decisions, ours),
        {"Qlib": Isolated("qlib", "everything")},
        must=10,
        aim=20,
        check=check_qlib,
        is_in_release=False,
    ),
]
