"""Nowcasts UK GDP growth from the sample data, in real time and with hindsight."""

import tempfile

import pandas as pd
from sklearn.linear_model import Ridge

import asknown as ak


def errors(store: ak.Store) -> pd.Series:
    """The root mean squared error of each way of forecasting, in points of growth."""
    store.ingest("uk", ak.sources.uk_outturns())
    uk = ak.col("uk")
    growth = uk.where(variable="gdpkp").pct_change(1) * 100
    training = store.as_of().training_set(
        pd.date_range("2004-03-31", "2019-12-31", freq="QE"),
        features={
            "growth": growth,
            "growth_before": growth.lag(1),
            "unemployment_change": uk.where(variable="unemp").diff(1) * 100,
        },
        labels={"this_quarter": growth.exact(0)},
    )
    refits = pd.date_range("2009-12-31", "2018-12-31", freq="YE")
    real_time = training.backtest(Ridge(), refits=refits).predictions
    hindsight = training.with_hindsight().backtest(Ridge(), refits=refits).predictions
    forecasts = pd.DataFrame(
        {
            "ridge, in real time": real_time["prediction"].astype(float),
            "ridge, on revised features": hindsight["prediction"].astype(float),
            "last quarter's growth, as known": training.x()["growth"],
        }
    ).dropna()
    return (forecasts.sub(real_time["this_quarter"], axis=0) ** 2).mean() ** 0.5


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(errors(ak.Store(folder)).round(3).to_string())
