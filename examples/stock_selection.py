"""Ranks the members of the S&P 500 by all of Alpha158, to predict the rank of their next month's return.

The membership is `sp500_ticker_start_end.csv` from https://github.com/fja05680/sp500. The prices are
`sp500_dataset.csv.gz` from the PyPI package `skfolio`. Run this with a folder that holds both:

    python -m examples.stock_selection FOLDER

Those prices are the closes of 20 stocks that survived, so the score shows the method and no real edge. The
file has no other column, so the opens, highs, lows and volumes are made up here, as noise around the closes.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import asknown as ak
from asknown.backtest import Backtest
from examples.alpha158 import alpha158

HORIZON = 20
member = ~ak.col("members").is_null()


def ranked(term: ak.Expr) -> ak.Expr:
    """The rank among the stocks that were then in the index, as a share of them."""
    members = term.across("ticker", where=member, max_age="10d")
    return members.rank() / members.count()


FEATURES = {name: ranked(series.latest()) for name, series in alpha158("bars").items()}
# A stock that stops trading keeps its last price.
close = ak.col("bars.close")
LABELS = {"return": ranked(close.exact(HORIZON, wait="5d", gaps="last") / close.restated() - 1)}


def read(folder: Path, start: str = "1996") -> pd.DataFrame:
    closes = pd.read_csv(folder / "sp500_dataset.csv.gz", index_col="Date", parse_dates=True).loc[start:]
    bars = closes.rename_axis(index="observed_at", columns="ticker").stack().rename("close").reset_index()
    random, close = np.random.default_rng(0), bars["close"]
    bars["open"] = close * random.lognormal(0, 0.01, len(bars))
    bars["high"] = np.maximum(bars["open"], close) * random.uniform(1, 1.02, len(bars))
    bars["low"] = np.minimum(bars["open"], close) * random.uniform(0.98, 1, len(bars))
    bars["vwap"] = random.uniform(bars["low"], bars["high"])
    bars["volume"] = random.lognormal(13, 0.5, len(bars)).round()
    return bars


def load(store: ak.Store, bars: pd.DataFrame, folder: Path) -> None:
    store.ingest("bars", bars, keys="ticker", frequency="irregular", delay="0d")
    store.ingest("members", ak.sources.scd2(folder / "sp500_ticker_start_end.csv"), keys="ticker")


def training_set(view: ak.View, times) -> ak.TrainingSet:
    return view.training_set(view.decisions("bars", times, max_age="10d", where=member), FEATURES, LABELS)


def backtest(store: ak.Store, times, refits):
    model = make_pipeline(SimpleImputer(), Ridge(100))
    return training_set(store.as_of(), times).backtest(model, refits=refits)


def rank_correlations(backtest: Backtest) -> pd.Series:
    """How well each month's predictions put the stocks in the order of their returns, from -1 to 1."""
    months = backtest.predictions.dropna(subset="return").groupby("decided_at")
    return months["prediction"].apply(lambda month: month.corr(backtest.predictions["return"], "spearman"))


if __name__ == "__main__":
    month_ends = pd.date_range("1997-01-31", "2022-10-31", freq="ME")
    with tempfile.TemporaryDirectory() as place:
        store = ak.Store(place)
        load(store, read(Path(sys.argv[1])), Path(sys.argv[1]))
        print(rank_correlations(backtest(store, month_ends, refits=month_ends[60::24])).describe())
