"""A column that is filled does not hold the anchor back, and one that is merely late is not filled."""

import pandas as pd
import pytest

import asknown as ak

SALARY, BONUS = ak.col("pay.salary"), ak.col("pay.bonus")


@pytest.fixture
def pay(store):
    """Salaries rise by 1 a month, and are out on the 5th. Only "once" ever had a bonus, ten years ago."""
    months = pd.period_range("2014-01", "2024-05", freq="M")
    rows = [
        (
            who,
            month,
            month.end_time.normalize() + pd.Timedelta(days=5),
            100.0 + n,
            50.0 if (who, n) == ("once", 3) else None,
        )
        for who in ("once", "never")
        for n, month in enumerate(months)
    ]
    store.ingest(
        "pay",
        pd.DataFrame(rows, columns=["who", "observed_at", "released_at", "salary", "bonus"]),
        keys="who",
    )
    return store


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        (SALARY + BONUS.fill_null(0), 224),
        (BONUS.fill_null(0) + SALARY, 224),
        (SALARY + ak.coalesce(BONUS, 0), 224),
        (SALARY * BONUS.is_null(), 224),
        (ak.when(SALARY > 1000).then(BONUS).otherwise(SALARY), 224),
        (ak.coalesce(BONUS, SALARY), 224),
        ((SALARY + BONUS.fill_null(0)).resample("Q").sum(), 220 + 221 + 222),
        (BONUS.fill_null(0), 0),
        (BONUS.is_null(), 1),
        (BONUS.fill_null(0).rolling(12).sum(), 0),
        (BONUS.fill_null(0).resample("Y").sum(), 0),
        (BONUS.settled("1y").fill_null(0), 0),
        (BONUS.nth_release(1).fill_null(0), 0),
    ],
)
def test_a_filled_column_does_not_hold_the_anchor_back(pay, feature, expected):
    found = pay.as_of("2024-06-20").scoring_set(["once", "never"], {"x": feature}).x()
    assert found["x"].tolist() == [expected] * 2


def test_a_label_does_not_wait_for_a_column_that_is_filled(pay):
    decisions = pd.DataFrame({"who": ["once", "never"], "decided_at": "2024-04-30"})
    label = {"y": (SALARY + BONUS.fill_null(0)).exact(1)}
    assert pay.as_of().training_set(decisions, labels=label).to_pandas()["y"].tolist() == [224, 224]


def test_a_period_is_filled_only_once_it_is_overdue(pay):
    times = ["2014-05-05", "2014-06-05", "2014-06-06"]
    features = {"x": BONUS.fill_null(0), "period": BONUS.fill_null(0).observed_at()}
    found = pay.as_of().training_set(pd.DataFrame({"who": "once", "decided_at": times}), features).to_pandas()
    assert found["x"].tolist() == [50, 50, 0]
    assert found["period"].dt.month.tolist() == [4, 4, 5]


def test_an_entity_that_has_not_reported_yet_is_not_filled(store):
    months = pd.period_range("2024-01", "2024-05", freq="M")
    rows = [
        (key, month, month.end_time.normalize() + pd.Timedelta(days=delay), float(month.month))
        for key, delay in (("quick", 2), ("slow", 20))
        for month in months
    ]
    store.ingest("cases", pd.DataFrame(rows, columns=["key", "observed_at", "released_at", "x"]), keys="key")
    found = store.as_of("2024-06-10").scoring_set(["quick", "slow"], {"x": ak.col("cases").fill_null(0)}).x()
    assert found["x"].tolist() == [5, 4]


def test_irregular_series_keep_the_dates_of_the_one_that_is_not_filled(store):
    days = pd.bdate_range("2024-01-01", periods=20)
    for name, dates, value in (("price", days, 10.0), ("dividend", days[[2, 17]], 1.0)):
        store.ingest(
            name,
            pd.DataFrame({"observed_at": dates, "released_at": dates, "x": value}),
            frequency="irregular",
        )
    total = ak.col("price") + ak.col("dividend").fill_null(0)
    found = store.as_of().training_set(days[[10, 17, 19]], {"x": total, "week": total.rolling(5).sum()}).x()
    assert found.to_dict("list") == {"x": [10, 11, 10], "week": [50, 51, 51]}
