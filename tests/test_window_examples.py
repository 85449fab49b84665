"""The churn and stock selection examples, on a part of their real data, against a brute force."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

import asknown as ak
from examples import churn, stock_selection

JOBS = Path(__file__).parents[2] / "shared" / "jobs"
DAY = pd.Timedelta(days=1)
MONTH_ENDS = pd.date_range("2016-06-30", "2018-06-30", freq="ME")

pytestmark = pytest.mark.skipif(not JOBS.is_dir(), reason="the real data is not beside this checkout")


@pytest.fixture(scope="module")
def retail(tmp_path_factory):
    purchases, products = churn.read(JOBS / "retail")
    purchases, store = purchases[purchases["household"] <= 100], ak.Store(tmp_path_factory.mktemp("retail"))
    churn.load(store, purchases, products)
    return store, purchases, products, churn.training_set(store.as_of()).to_pandas()


def test_the_churn_features_and_labels_are_those_of_a_brute_force(retail):
    _, purchases, products, frame = retail
    lines = purchases.merge(products, how="left")
    for row in frame.sample(40, random_state=0).itertuples():
        own = lines[lines["household"] == row.household]
        age = (row.decided_at - own["observed_at"]) / DAY
        month, before, quarter = (own[age.between(*days, "left")] for days in [(0, 30), (30, 60), (0, 90)])
        assert (row.recency, row.tenure, row.baskets) == pytest.approx(
            (age[age >= 0].min(), age.max(), quarter["basket"].nunique())
        )
        groceries = quarter["spent"][quarter["department"] == "GROCERY"]
        assert row.grocery_share == pytest.approx(groceries.sum() / quarter["spent"].sum())
        assert row.trend == pytest.approx(month["spent"].sum() - before["spent"].sum())
        if row.decided_at + 29 * DAY > purchases["released_at"].max():
            assert row.churn is pd.NA and np.isnan(row.days_to_next)
        else:
            wait = min([*-age[age < 0], np.inf])
            assert (row.churn, row.days_to_next) == (wait > 28, pytest.approx(min(wait, 28)))


def test_later_purchases_change_no_feature_and_one_household_scores_as_it_trained(retail, store):
    whole, purchases, products, frame = retail
    monday, columns = churn.MONDAYS[10], list(churn.FEATURES)
    churn.load(store, purchases[purchases["released_at"] <= monday], products)
    earlier = churn.training_set(store.as_of(), churn.MONDAYS[:11]).to_pandas()
    assert_frame_equal(earlier[columns], frame[columns][: len(earlier)], check_exact=True)
    row = earlier.iloc[[-1]].reset_index()
    scored = whole.as_of().scoring_set(row[["household"]], churn.FEATURES, at=monday).to_pandas()
    assert_frame_equal(scored[columns], row[columns], check_exact=True)


def test_the_churn_model_ranks_those_who_leave_first(retail):
    rows = churn.backtest(retail[0]).predictions.dropna(subset="churn")
    assert roc_auc_score(rows["churn"].astype(bool), rows["probability"]) > 0.75


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    bars, store = stock_selection.read(JOBS / "sp500", "2016"), ak.Store(tmp_path_factory.mktemp("market"))
    bars = bars[bars["observed_at"] < "2018-09"]
    stock_selection.load(store, bars, JOBS / "sp500")
    return store, bars, stock_selection.training_set(store.as_of(), MONTH_ENDS).to_pandas()


def test_stocks_are_ranked_among_the_members_of_their_time(market):
    _, bars, frame = market
    spans = pd.read_csv(JOBS / "sp500" / "sp500_ticker_start_end.csv").fillna("2100")
    closes = bars.pivot(index="observed_at", columns="ticker", values="close")
    assert len([name for name in frame if name in stock_selection.FEATURES]) == 158
    # AMD joined the index in March 2017, and RRC left it in June 2018.
    for day, outside in [("2016-11-30", "AMD"), ("2018-06-30", "RRC")]:
        rows = frame[frame["decided_at"] == day].set_index("ticker")
        members = spans["ticker"][(spans["start_date"] <= day) & (spans["end_date"] > day)]
        assert set(rows.index) == set(members) & set(closes) == set(closes) - {outside}
        past, later = closes.loc[:day, rows.index], closes.loc[closes.index > day, rows.index]
        lines = past[-30:].apply(lambda close: tuple(stats.linregress(range(30), close))[:3])
        expected = {
            "BETA30": lines.loc[0] / past.iloc[-1],
            "RSQR30": lines.loc[2] ** 2,
            "RESI30": 1 - (lines.loc[1] + 29 * lines.loc[0]) / past.iloc[-1],
            "QTLU60": past[-60:].quantile(0.8) / past.iloc[-1],
            "RANK10": past[-10:].rank().iloc[-1],
            "return": later.iloc[stock_selection.HORIZON - 1] / past.iloc[-1],
        }
        for name, values in expected.items():
            np.testing.assert_allclose(rows[name], values.rank(pct=True), err_msg=name)


def test_later_prices_change_no_feature_and_one_stock_scores_as_it_trained(market, store):
    whole, bars, frame = market
    features, day = stock_selection.FEATURES, MONTH_ENDS[2]
    stock_selection.load(store, bars[bars["observed_at"] <= day], JOBS / "sp500")
    earlier = store.as_of().training_set(
        frame[frame["decided_at"] <= day][["ticker", "decided_at"]], features
    )
    assert_frame_equal(
        earlier.to_pandas()[list(features)], frame[list(features)][: len(earlier)], check_exact=True
    )
    row = frame[frame["decided_at"] == day].iloc[[-1]].reset_index()
    scored = whole.as_of().scoring_set(row[["ticker"]], features, at=day.date()).to_pandas()
    assert_frame_equal(scored[list(features)], row[list(features)], check_exact=True)


def test_the_stock_backtest_predicts_every_later_month(market):
    backtest = stock_selection.backtest(market[0], MONTH_ENDS, MONTH_ENDS[[12]])
    scores, last = stock_selection.rank_correlations(backtest), backtest.predictions[-19:]
    assert scores.index.tolist() == MONTH_ENDS[12:].tolist()
    assert scores.iloc[-1] == pytest.approx(stats.spearmanr(last["prediction"], last["return"]).statistic)
