"""Forecasts the share of doctor visits for COVID-like illness, one to three weeks ahead, with quantiles.

Usage: python examples/epidemic_forecast.py doctor_visits_archive.csv.gz

The archive is from Delphi and Johns Hopkins CSSE, through cmu-delphi/epidatasets (CC BY 4.0).
"""

import sys
import tempfile

import numpy as np
import pandas as pd

import asknown as ak
from asknown import evaluate

visits = ak.col("covid.percent_cli")
WEEKS = pd.date_range("2020-07-06", "2021-10-25", freq="7D")
REFITS = WEEKS[16::4]
HORIZONS = {f"{days}d": days for days in (7, 14, 21)}
LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)


def load(store: ak.Store, path: str) -> None:
    clocks = {"time_value": "observed_at", "version": "released_at"}
    store.ingest("covid", ak.sources.table(path), keys="geo_value", rename=clocks)


def autoregression(train: pd.DataFrame, test: pd.DataFrame) -> dict:
    """Least squares on the last two weeks' values, spread out by the quantiles of its residuals."""
    train = train.dropna()
    X, new = (rows[["newest", "week_before"]].assign(constant=1.0) for rows in (train, test))
    weights = np.linalg.lstsq(X, y := train.iloc[:, -1])[0]
    return {level: (new @ weights + (y - X @ weights).quantile(level)).clip(lower=0) for level in LEVELS}


def backtests(view: ak.View) -> dict:
    training = view.training_set(
        view.decisions("covid", WEEKS),
        features={"newest": visits, "week_before": visits.lag(7)},
        labels={name: visits.exact(days) for name, days in HORIZONS.items()},
    )
    return evaluate.both_ways(training, autoregression, list(HORIZONS), refits=REFITS)


def completeness(view: ak.View) -> pd.DataFrame:
    """How a day's value at each age compares with its value after 60 days."""
    ratios = view.read({f"{age}d": visits.at_age(f"{age}d") / visits.at_age("60d") for age in (4, 7, 14, 28)})
    return ratios.drop(columns=["geo_value", "observed_at"]).quantile([0.1, 0.5, 0.9])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        load(store := ak.Store(folder), sys.argv[1])
        for name, backtest in backtests(store.as_of()).items():
            print(f"\n{name}:\n{evaluate.score_quantiles(backtest).round(2)}")
        print(
            f"\nA value at each age, as a share of that after 60 days:\n{completeness(store.as_of()).round(2)}"
        )
