"""A label takes its values from one vintage, and is neither an unfinished period nor something already known."""

import re

import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import asknown as ak

COLUMNS = ["observed_at", "released_at", "x"]
X = ak.col("series")


def label_of(view, label, times):
    return view.training_set(times, labels={"y": label}).to_pandas()


@pytest.fixture
def split(store):
    """A flat price of 100, whose history is restated as 25 on 10 January."""
    days = pd.date_range("2024-01-01", "2024-01-20")
    rows = [(day, day, 100.0 if day.day < 10 else 25.0) for day in days]
    rows += [(day, days[9], 25.0) for day in days[:9]]
    store.ingest("series", pd.DataFrame(rows, columns=COLUMNS), frequency="D")
    return store.as_of()


@pytest.mark.parametrize("base", [X, X.at(0), X.latest(max_age="3d"), X.rolling(2).mean(), X * 2 / 2])
def test_a_label_that_would_mix_two_vintages_is_refused(split, base):
    with pytest.raises(ak.InputError, match=r"from 100\.0 to 25\.0") as error:
        label_of(split, X.exact(5) / base - 1, ["2024-01-08"])
    restated, as_known = map(
        ak.parse, re.search(r"Write (.*) to take .*, or (.*) for the", str(error.value)).groups()
    )
    (row,) = label_of(split, X.exact(5) / restated - 1, ["2024-01-08"]).itertuples()
    assert (row.y, row.y_known_at) == (0, pd.Timestamp("2024-01-13"))
    assert label_of(split, X.exact(5) / as_known - 1, ["2024-01-08"])["y"].item() == -0.75


def test_rows_that_were_never_revised_need_no_choice(split):
    assert label_of(split, X.exact(5) / X - 1, ["2024-01-12"])["y"].item() == 0


def test_a_restated_value_is_no_feature(split):
    with pytest.raises(ak.InputError, match="looks ahead"):
        split.training_set(["2024-01-08"], features={"x": X.restated()})


@pytest.mark.parametrize(
    ("frequency", "period", "later", "during", "after"),
    [
        ("W-SAT", "2024-03-23", "2024-03-30", "2024-03-20", "2024-03-27"),
        ("M", "2024-03", "2024-04", "2024-03-20", "2024-04-02"),
        ("Q", "2024Q1", "2024Q2", "2024-03-30", "2024-05-02"),
        ("Y", "2023", "2024", "2023-07-01", "2024-01-02"),
    ],
)
@pytest.mark.parametrize("confirmation", ["repeated", "snapshot", "next period"])
def test_an_unfinished_period_is_no_outcome(store, frequency, period, later, during, after, confirmation):
    options = {"frequency": frequency, "snapshot": confirmation == "snapshot"}
    store.ingest("series", pd.DataFrame([(period, during, 205.0)], columns=COLUMNS), **options)
    view = store.as_of("2025-01-01")
    with pytest.warns(ak.AsknownWarning):
        assert label_of(view, X.exact(0), [during])["y"].isna().all()
    assert view.training_set([during], {"x": X}).x()["x"].item() == 205

    confirming = (later if confirmation == "next period" else period, after, 205.0)
    store.ingest("series", pd.DataFrame([confirming], columns=COLUMNS), **options)
    (row,) = label_of(store.as_of(), X.exact(0), [during]).itertuples()
    assert (row.y, row.y_known_at) == (205, pd.Timestamp(after))


def test_a_release_on_the_periods_last_day_is_an_outcome(store):
    store.ingest("series", pd.DataFrame([("2024-03", "2024-03-31", 1.0)], columns=COLUMNS), frequency="M")
    assert label_of(store.as_of(), X.exact(0), ["2024-03-10"])["y"].item() == 1


@pytest.fixture
def quarterly(store):
    """Each quarter is out 40 days after its end. Those of 2021 are revised 90 days later."""
    quarters = pd.period_range("2020Q1", "2023Q4", freq="Q")
    rows = [(q, q.end_time.normalize() + pd.Timedelta(days=40), float(n)) for n, q in enumerate(quarters)]
    rows += [(q, at + pd.Timedelta(days=90), x + 0.5) for q, at, x in rows if q.year == 2021]
    store.ingest("series", pd.DataFrame(rows, columns=COLUMNS))
    return store.as_of()


@pytest.mark.parametrize("series", [X, X.nth_release(1)])
def test_a_label_that_was_already_public_needs_a_choice(quarterly, series):
    times = pd.date_range("2020-07-31", "2023-12-31", freq="ME")
    training = quarterly.training_set(times, {"x": X}, {"y": series.exact(-1)})
    for way, options in [
        (training.xy, {}),
        (training.walk_forward, {"refits": "1y"}),
        (training.cv, {"refits": "1y"}),
        (training.backtest, {"estimator": DummyRegressor(), "refits": "1y"}),
    ]:
        with pytest.raises(ak.InputError, match="published='drop'"):
            way(**options)
        way(**options, published="drop")
    assert len(training.xy(published="keep")[1]) == len(times)
    # Only in a quarter's first month is the last quarter still awaited, whether or not it is revised later.
    assert times[training.xy(published="drop")[1].index].equals(times[times.month % 3 == 1])
    for fold in training.walk_forward(refits="1y", published="drop"):
        assert (fold.train["decided_at"].dt.month % 3 == 1).all()


def test_a_true_nowcast_needs_no_choice(quarterly):
    times = pd.date_range("2020-06-30", "2023-12-31", freq="QE")
    assert len(quarterly.training_set(times, {"x": X}, {"y": X.exact(0)}).xy()[1]) == len(times)


def test_decisions_before_the_archive_are_not_trained_on(store):
    quarters = pd.period_range("2000Q1", "2009Q4", freq="Q")
    released = [
        max(q.end_time.normalize() + pd.Timedelta(days=30), pd.Timestamp("2005-01-30")) for q in quarters
    ]
    store.ingest("series", pd.DataFrame({"observed_at": quarters, "released_at": released, "x": 1.0}))
    times = quarters.end_time.normalize()
    training = store.as_of().training_set(times, {"x": X}, {"y": X.exact(0)})
    features, _ = training.xy()
    assert features.index.tolist() == list(range(20, 40)) and features["x"].notna().all()
    assert training.summary().loc["y", "before_archive"] == 20
    assert len(training.to_pandas()) == 40
    assert all(fold.train["x"].notna().all() for fold in training.walk_forward(refits="2y"))
    assert training.cv(refits="2y")[0].index.min() == 20
    assert training.backtest(DummyRegressor(), refits="2y").folds["cutoff"][0] == pd.Timestamp("2007-03-31")
    with pytest.raises(ak.InputError, match="starts on 2005-01-30"):
        store.as_of().training_set(times[:20], {"x": X}, {"y": X.exact(0)}).xy()


@pytest.mark.parametrize("fall_back", [lambda a, b: a.fill_null(b), ak.coalesce])
def test_a_stand_in_is_waited_for_only_where_it_is_used(store, fall_back):
    for name, rows in {
        "older": [("1990", "1991-03-01", 1.0)],
        "real": [("1989", "1995-01-01", 7.0), ("1991", "1992-03-01", 2.0)],
    }.items():
        store.ingest(name, pd.DataFrame(rows, columns=COLUMNS), frequency="Y")
    label = fall_back(ak.col("real").exact(0), ak.col("older").exact(0))
    found = label_of(store.as_of(), label, ["1990-06-30", "1991-06-30"])
    assert found["y"].tolist() == [1, 2]
    assert found["y_known_at"].tolist() == [pd.Timestamp("1992-03-01")] * 2


def test_a_label_says_which_period_it_is_about(quarterly, store):
    labels = {
        "next": X.exact(1).observed_at(),
        "window": (X.within(3).mean() - X.restated()).observed_at(),
        "year": X.resample("Y").sum().exact(0).observed_at(),
    }
    found = quarterly.training_set(["2023-11-15"], labels=labels).to_pandas()
    assert [str(found[name].item().date()) for name in labels] == ["2024-01-01", "2024-07-01", "2023-01-01"]
    assert all(str(ak.parse(str(label))) == str(label) for label in labels.values())

    days = pd.bdate_range("2024-01-04", periods=3)
    store.ingest(
        "bars", pd.DataFrame({"observed_at": days, "released_at": days, "x": 1.0}), frequency="irregular"
    )
    found = label_of(store.as_of(), ak.col("bars").exact(1).observed_at(), days)
    assert found["y"].tolist() == [*days[1:], pd.NaT]
