"""Nowcasts US GDP growth from a factor of monthly series, trained on the decades before their archive begins.

Usage: python examples/factor_nowcast.py FRED_MD_VINTAGES routputMvQd.xlsx

FRED-MD is from the St. Louis Fed (McCracken and Ng): give its monthly files, or an export of them. GDP is from
the Philadelphia Fed's Real-Time Data Set for Macroeconomists.
"""

import sys
import tempfile

import numpy as np
import pandas as pd

import asknown as ak
from asknown import evaluate

ACTIVITY = ["INDPRO", "IPFINAL", "IPCONGD", "IPBUSEQ", "IPMAT", "PAYEMS", "MANEMP", "USCONS", "CE16OV", "RPI"]
QUARTER_ENDS = pd.date_range("1966-03-31", "2019-12-31", freq="QE")
REFITS = pd.date_range("2004-12-31", "2018-12-31", freq="YE")


def first_component(view: ak.View) -> pd.Series:
    """The first principal component of the series' monthly growth, in one vintage."""
    levels = view.read("fred_md").set_index("observed_at").filter(ACTIVITY)
    growth = np.log(levels).diff().dropna(thresh=levels.shape[1] // 2)
    scores = ((growth - growth.mean()) / growth.std()).clip(-5, 5).fillna(0)
    loadings = pd.Series(np.linalg.eigh(scores.cov())[1][:, -1], scores.columns)
    # A component's sign is arbitrary. This one is made to rise with industrial production.
    return (scores @ loadings * np.sign(loadings["INDPRO"])).rename("value")


def require_steady_sign(view: ak.View) -> None:
    """A model fitted on one vintage would be wrong on the next if the factor turned over between them."""
    vintages = view.vintages("factor").astype(float)
    agreement = vintages.corrwith(vintages.shift(axis=1)).dropna()
    if agreement.min() < 0.5:
        raise ValueError(f"The factor of {agreement.idxmin():%Y-%m-%d} does not follow the one before it.")


def training_set(store: ak.Store) -> ak.TrainingSet:
    store.derive("factor", first_component, inputs=["fred_md"])
    require_steady_sign(view := store.as_of())
    growth = ak.col("gdp").log().diff(1) * 400
    so_far = ak.col("factor").resample("Q", partial=True).mean()
    return view.training_set(
        QUARTER_ENDS,
        features={"quarter_to_date": so_far.at(0), "quarter_before": so_far.at(-1)},
        labels={"growth": growth.exact(0)},
    )


def backtests(training: ak.TrainingSet) -> dict:
    model = evaluate.simple_model("linear")
    return {way: training.backtest(model, refits=REFITS, train_on=way) for way in ("decision", "refit")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = ak.Store(folder)
        store.ingest("fred_md", sys.argv[1])
        store.ingest("gdp", sys.argv[2])
        for way, backtest in backtests(training_set(store)).items():
            print(f"\ntrain_on={way!r}: the first fold trains on {backtest.folds['train'].iloc[0]} quarters.")
            print(evaluate.score_regression(backtest, naive="no change").round(2))
