import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate

import asknown as ak
from tests.tables import cells, days, monthly, table

x = ak.col("x")


def test_a_fold_trains_on_labels_by_when_they_were_published(store):
    rows = table("""
        row,key,decided_at,released_at
        r1,a,2021-01-31,2021-04-05
        r2,b,2021-01-31,2021-05-20
        r3,a,2021-02-28,2021-05-05
        r4,a,2021-03-31,2021-06-05
        r5,b,2021-03-31,2021-06-05
        r6,c,2021-03-31,2021-06-05
        r7,a,2021-05-10,2021-08-05
        r8,b,2021-05-10,2021-08-05
    """)
    outcomes = rows[["key", "released_at"]].assign(observed_at=rows["decided_at"].str[:7], value=1)
    store.ingest("x", outcomes, keys="key")
    training = store.as_of().training_set(rows.drop(columns="released_at"), labels={"y": x.exact(0)})
    (fold,) = training.walk_forward("y", refits=["2021-05-10"])
    assert (fold.train["row"].tolist(), fold.test["row"].tolist()) == (["r1", "r3"], ["r7", "r8"])


def test_cv_keeps_its_folds_packed(store):
    store.ingest("x", monthly(np.arange(400.0), "1980-01"))
    times = pd.date_range("1980-03-31", periods=390, freq="ME")
    training = store.as_of().training_set(times, {"x": x}, {"y": x.exact(0)})
    _, _, cv = training.cv(refits=times[5:])
    assert [len(train) for train, _ in cv] == list(range(5, 390))
    assert [len(train) for train, _ in cv[-2:]] == [388, 389]
    assert (
        sum(part.nbytes for fold in cv._packed for part in fold) < sum(train.nbytes for train, _ in cv) / 20
    )


def test_a_fold_cut_before_the_announcement_holds_no_recession(store):
    store.ingest("recession", ak.sources.nber())
    times = pd.date_range("2005-01-31", "2010-12-31", freq="ME")
    training = store.as_of().training_set(times, labels={"y": ak.col("recession").exact(3)})
    (fold,) = training.walk_forward("y", refits=["2008-06-30"])
    assert fold.cutoff == pd.Timestamp("2008-06-30")
    assert (fold.train["y"].sum(), training.to_pandas().loc[fold.train.index, "y"].sum()) == (0, 5)


@pytest.fixture
def revised(store):
    """Late, revised and withdrawn months, and a log of events that are corrected."""
    random = np.random.default_rng(1)
    rows = pd.concat(
        monthly(random.choice([0, 1, 1, np.nan], 24), delay=delay + key, id=key).sample(
            frac=share, random_state=key
        )
        for key in range(6)
        for delay, share in ((5, 0.8), (70, 0.4), (300, 0.2))
    )
    store.ingest("x", rows, keys="id")
    store.ingest("sparse", rows, keys="id", frequency="irregular")
    events = rows.assign(event=rows["observed_at"], observed_at=rows["observed_at"] + "-11")
    store.ingest(
        "log",
        events,
        keys="id",
        frequency="events",
        event_id="event",
        since="2020-01-01",
        reported_within="30d",
    )
    decided = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 700, 300), "D")
    return store, pd.DataFrame({"id": random.integers(0, 6, 300), "decided_at": decided})


@pytest.mark.parametrize(
    "label",
    [
        x.exact(2, gaps="drop"),
        x.exact(2, wait="1mo", gaps="last") - x.restated(),
        x.settled("4mo").exact(0, gaps="drop") - x.as_known(),
        x.nth_release(2).exact(1, gaps="drop"),
        x.any_within(5, wait="1mo", gaps="drop"),
        ak.col("sparse").within(2, gaps="drop").sum(),
        ak.col("sparse").within(2, wait="1mo", gaps=0).sum(),
        ak.col("sparse").within("2mo", wait="1mo", gaps="skip").sum(),
        ak.col("log").within("2mo").sum(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("window", [None, "300d"])
def test_a_fold_equals_the_training_set_that_could_have_been_built_then(revised, label, window):
    store, decisions = revised
    decisions = decisions[decisions["decided_at"] >= "2021-02-05"]  # when the archive starts
    named = {"x": x.rolling(3, min_periods=1).mean()}, {"y": label, "other": x.exact(1, gaps="drop")}
    training = store.as_of().training_set(decisions, *named)
    folds = list(training.walk_forward("y", refits="4mo", window=window, published="keep"))
    assert len(folds) == 5 and sum(len(fold.train) for fold in folds) > 30
    for fold in folds:
        earliest = fold.cutoff - pd.Timedelta(days=300 if window else 9999)
        earlier = decisions["decided_at"].between(earliest, fold.cutoff, inclusive="left")
        then = store.as_of(fold.cutoff).training_set(decisions[earlier], *named).to_pandas()
        assert_frame_equal(fold.train, then.dropna(subset="y"))
    whole = training.to_pandas()
    assert_frame_equal(
        pd.concat(f.test for f in folds).sort_index(), whole[whole["decided_at"] >= folds[0].cutoff]
    )
    assert all(fold.test["decided_at"].min() >= fold.cutoff for fold in folds)


def test_nothing_is_trained_on_that_the_first_test_decision_could_not_see(store):
    store.ingest("x", monthly([1, 2]))
    decisions = ["2021-01-15T00:00Z", "2021-02-15T00:00Z", "2021-03-11T01:00Z"]
    training = store.as_of().training_set(decisions, labels={"y": x.exact(0)})
    (fold,) = training.walk_forward(refits=["2021-03-10"])
    assert cells(fold.train["y"]) == [1]


def test_cv_has_the_same_folds_and_a_row_for_each_version(revised):
    store, decisions = revised
    training = store.as_of().training_set(decisions, {"x": x.fill_null(0)}, {"y": x.exact(1, gaps="drop")})
    X, y, cv = training.cv(refits="4mo")
    for (train, test), fold in zip(cv, training.walk_forward(refits="4mo"), strict=True):
        for rows, frame in ((train, fold.train), (test, fold.test.dropna(subset="y"))):
            assert_frame_equal(X.iloc[rows].assign(y=y.iloc[rows].array), frame[["x", "y"]])
    assert y.index.has_duplicates and not y.reset_index().duplicated().any()
    assert len(cross_validate(Ridge(), X, y, cv=cv)["test_score"]) == 5
    assert GridSearchCV(Ridge(), {"alpha": [1, 10]}, cv=cv).fit(X, y).n_splits_ == 5


def test_a_backtest_predicts_from_labels_as_they_stood(store):
    store.ingest("x", pd.concat([monthly([0, 1, 3, 5, 7], "2020-12"), monthly([100], delay=65)]))
    training = store.as_of().training_set(
        pd.date_range("2021-01-31", periods=5, freq="ME"), {"x": x.fill_null(0)}, {"y": x.exact(0)}
    )
    result = training.backtest(DummyRegressor(), refits=["2021-02-28", "2021-03-31", "2021-04-30"])
    assert cells(result.predictions["prediction"]) == [1, 2, 36, 36]
    assert cells(result.predictions["y"]) == [3, 5, 7, None]
    assert days(result.predictions["fold"]) == ["2021-02-28", "2021-03-31", "2021-04-30", "2021-04-30"]
    assert result.outcomes_at("2021-03-31")[["prediction", "y"]].to_numpy().tolist() == [[1, 3]]


def test_a_fold_that_cannot_be_fitted_is_reported(store):
    store.ingest("x", monthly([None, 0, 0, 1, 0, 1, 1], "2020-12"))
    store.ingest("x", pd.DataFrame(), released_at="2021-01-10")
    times = pd.date_range("2021-01-31", periods=6, freq="ME")
    training = store.as_of().training_set(times, {"x": x.fill_null(0)}, {"y": (x == 1).exact(0)})
    with pytest.warns(ak.AsknownWarning, match="2 of 3 folds were not fitted"):
        result = training.backtest(LogisticRegression(), refits=["2021-01-31", "2021-03-31", "2021-05-31"])
    assert cells(result.folds["skipped"]) == [
        "no label had been published",
        "every published label was False",
        None,
    ]
    assert result.predictions["probability"].notna().tolist() == [False] * 4 + [True] * 2
    with pytest.warns(ak.AsknownWarning, match="1 of 2 folds"):
        assert len(training.cv(refits=["2021-01-31", "2021-03-31"])[2]) == 1
    with pytest.raises(ak.InputError, match=r"2021-05-31.*\['x'\] hold nulls"):
        store.as_of().training_set(times, {"x": x}, {"y": x.exact(0)}).backtest(
            Ridge(), refits=["2021-05-31"]
        )


@pytest.mark.parametrize(
    ("refits", "message"), [("5y", "no fold"), ([], "no fold"), ("1h", "whole days"), (3, "3")]
)
def test_bad_refits_are_refused(store, refits, message):
    store.ingest("x", monthly([1, 2]))
    with pytest.raises(ak.InputError, match=message):
        store.as_of().training_set(["2021-01-31", "2021-02-28"], labels={"y": x.exact(0)}).walk_forward(
            refits=refits
        )


def test_a_regressor_is_scored_beside_a_naive_forecast(store):
    store.ingest("x", monthly([1, 3, 5, 11], delay=0))
    features = {"before": x.at(-1), "older": x.at(-3), "period": x.observed_at()}
    times = pd.date_range("2021-01-31", periods=5, freq="ME")
    training = store.as_of().training_set(times, features, {"y": x.exact(0)})
    refits = ["2021-03-31", "2021-04-30"]
    result = training.backtest(
        DummyRegressor(strategy="constant", constant=6), refits=refits, published="keep"
    )
    scores = ak.evaluate.score_regression(result)  # the outcomes are 5 and 11, and the training means 2 and 3
    assert scores.loc["model"].tolist() == pytest.approx([2, 13**0.5, 3, -2])
    assert scores.loc["training mean"].tolist() == pytest.approx([2, 36.5**0.5, 5.5, -5.5])
    assert ak.evaluate.score_regression(result, "before").loc["before", "mae"] == 4
    assert ak.evaluate.score_regression(result, "older").values.tolist() == [[1, 5, 5, -5], [1, 10, 10, -10]]
    with pytest.raises(ak.InputError, match="no numeric feature 'period'"):
        ak.evaluate.score_regression(result, "period")
    with pytest.raises(ak.InputError, match="score_regression"):
        ak.evaluate.score_backtest(result)
    with pytest.raises(ak.InputError, match=r"\['period'\] are not numbers"):
        training.backtest(Ridge(), refits=refits, published="keep")
