"""Training rows read from the refit's vintage."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_validate

import asknown as ak
from asknown._training import refit
from tests.tables import cells, days, monthly

MONTHS = pd.period_range("2018-01", "2022-12", freq="M")
VINTAGES = pd.date_range("2021-01-15", "2022-12-15", freq="MS") + pd.Timedelta(days=14)
TIMES = pd.date_range("2018-08-31", "2022-09-30", freq="ME")
REFITS = ["2021-06-30", "2022-03-31"]
BEHIND = {("a", "quick"): 1, ("a", "slow"): 3, ("b", "quick"): 2, ("b", "slow"): 5}
quick, slow = ak.col("x.quick"), ak.col("x.slow")
LABELS = {"y": quick.exact(1)}


def vintage(number):
    """Every value is revised in every vintage, and each entity's column is its own number of months behind."""
    random, released = np.random.default_rng(number), VINTAGES[number]
    parts = []
    for key in "ab":
        values = {
            column: np.where(
                released.to_period("M") - BEHIND[key, column] >= MONTHS, random.normal(size=60), np.nan
            )
            for column in ("quick", "slow")
        }
        parts.append(pd.DataFrame({"id": key, "observed_at": MONTHS.astype(str), **values}))
    return pd.concat(parts).dropna(subset="quick").assign(released_at=released)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    store = ak.Store(tmp_path_factory.mktemp("refit") / "store")
    store.ingest("x", pd.concat(map(vintage, range(len(VINTAGES)))), keys="id", snapshot="dataset")
    return store


def training_of(view, features, labels=LABELS, times=TIMES):
    return view.training_set(view.decisions("x", times, before_archive=True), features, labels)


def demeaned(series):
    return series - series.mean()


FEATURES = {
    "quick": (quick, lambda q, s: q.iloc[-1]),
    "slow": (slow.lag(1), lambda q, s: s.iloc[-2]),
    "both": (quick + slow, lambda q, s: (q + s).dropna().iloc[-1]),
    "window": (quick.rolling(3).sum(), lambda q, s: q.tail(3).sum()),
    "function": (slow.transform(demeaned), lambda q, s: demeaned(s).iloc[-1]),
    "reversed": (
        quick.transform(lambda x: pd.Series(x.to_numpy()[::-1], x.index)).lag(2),
        lambda q, s: q.iloc[2],
    ),
}
EXPRESSIONS = {name: expression for name, (expression, _) in FEATURES.items()}


def by_hand(store, cutoff, rows):
    """Cuts each column of the vintage off behind the decision, and only then computes the features."""
    read, found = store.as_of(cutoff).read("x").set_index(["id", "observed_at"]), []
    for key, time in zip(rows["id"], rows["decided_at"], strict=True):
        cut = [read[c][key][: (time.to_period("M") - BEHIND[key, c]).start_time] for c in ("quick", "slow")]
        found.append({name: compute(*cut) for name, (_, compute) in FEATURES.items()})
    return pd.DataFrame(found, rows.index)


def test_each_column_is_as_stale_in_training_as_it_was_at_the_refit(panel):
    training = training_of(panel.as_of(), EXPRESSIONS)
    real_time = training.to_pandas()
    for fold in training.walk_forward(refits=REFITS, train_on="refit"):
        assert fold.train["decided_at"].min() == TIMES[0]
        assert_frame_equal(fold.train[list(FEATURES)], by_hand(panel, fold.cutoff, fold.train))
        assert_frame_equal(fold.test, real_time.loc[fold.test.index])
        outcomes = panel.as_of(fold.cutoff).training_set(fold.train[["decided_at", "id"]], labels=LABELS)
        assert fold.train["y"].equals(outcomes.to_pandas()["y"])


def test_nothing_after_the_refit_reaches_its_training_rows(panel, store):
    store.ingest("x", pd.concat(map(vintage, range(6))), keys="id", snapshot="dataset")
    early, late = (
        next(training_of(each.as_of(), EXPRESSIONS).walk_forward(refits=REFITS[:1], train_on="refit")).train
        for each in (store, panel)
    )
    assert_frame_equal(early, late)


def test_xy_reads_the_views_vintage(panel):
    training = training_of(panel.as_of("2021-09-30"), EXPRESSIONS, times=TIMES[:36])
    X, y = training.xy(train_on="refit")
    rows = training.to_pandas().loc[y.index]
    assert_frame_equal(X, by_hand(panel, "2021-09-30", rows))
    assert len(training.xy()[1]) < 15 < len(y)
    with pytest.raises(ak.InputError, match="Use 'decision' or 'refit'"):
        training.xy(train_on="latest")


def test_cv_and_backtests_have_the_folds_of_walk_forward(panel, monkeypatch):
    features = {"quick": quick, "slow": slow}
    training = training_of(panel.as_of(), features, {**LABELS, "z": slow.exact(2)})
    options = {"refits": REFITS, "train_on": "refit", "window": "3y"}
    folds = list(training.walk_forward("y", **options))
    X, y, cv = training.cv("y", **options)
    reads, read = [], refit.Refit.features
    monkeypatch.setattr(refit.Refit, "features", lambda *given: reads.append(1) or read(*given))
    predictions = training.backtest(Ridge(), ["z", "y"], **options)["y"].predictions
    assert len(reads) == len(REFITS)
    for fold, (train, test) in zip(folds, cv, strict=True):
        assert_frame_equal(X.iloc[train].assign(y=y.iloc[train].array), fold.train[[*features, "y"]])
        assert_frame_equal(X.iloc[test], fold.test.dropna(subset="y")[list(features)])
        model = Ridge().fit(fold.train[list(features)], fold.train["y"])
        np.testing.assert_allclose(
            predictions["prediction"][fold.test.index], model.predict(fold.test[list(features)])
        )
    assert len(cross_validate(Ridge(), X, y, cv=cv)["test_score"]) == 2


def test_hindsight_keeps_the_refits_staleness_and_takes_the_newest_values(panel):
    training = training_of(panel.as_of(), EXPRESSIONS).with_hindsight()
    fold = next(training.walk_forward(refits=REFITS, train_on="refit"))
    assert_frame_equal(fold.train[["quick", "window"]], by_hand(panel, None, fold.train)[["quick", "window"]])


def test_what_no_cut_makes_safe_is_read_as_at_the_decision(store):
    store.ingest("x", pd.concat(map(vintage, range(8))), keys="id", snapshot="dataset")
    records = pd.DataFrame({"id": "a", "released_at": ["2019-01-01", "2021-05-20"], "size": [1, 2]})
    store.ingest("records", records, keys="id", frequency="records")
    events = records.assign(event=1, observed_at="2018-12-31")
    store.ingest(
        "log",
        events,
        keys="id",
        frequency="events",
        event_id="event",
        since="2015-01-01",
        reported_within="9d",
    )
    same = {
        "first": quick.nth_release(1),
        "aged": quick.at_age("80d"),
        "record": ak.col("records.size"),
        "events": ak.col("log.size").rolling("3y").sum(),
    }
    features = {**same, "revision": quick.latest() - quick.nth_release(1).latest(), "now": quick}
    training = training_of(
        store.as_of(), features, times=TIMES[TIMES <= "2021-04-30"].append(pd.DatetimeIndex(["2021-05-25"]))
    )
    fold = next(training.walk_forward(refits=["2021-08-31"], train_on="refit"))
    real_time = training.to_pandas().loc[fold.train.index]
    assert real_time[list(same)].count().all()
    assert_frame_equal(fold.train[list(same)], real_time[list(same)])
    np.testing.assert_allclose(fold.train["revision"], fold.train["now"] - real_time["first"])
    assert (fold.train["now"] != real_time["now"]).all()


def test_age_and_settled_count_from_the_rows_decision(panel):
    features = {"age": slow.age(), "settled": quick.settled("100d").observed_at()}
    view = panel.as_of("2021-06-30")
    X, _ = view.training_set({"decided_at": ["2019-03-31"], "id": ["a"]}, features, LABELS).xy(
        train_on="refit"
    )
    assert (cells(X["age"]), days(X["settled"])) == ([90], ["2018-11-01"])


def test_a_forecast_does_not_hand_the_outcome_to_earlier_rows(store):
    store.ingest("x", monthly(np.arange(24.0)).assign(released_at="2022-06-15"))
    x = ak.col("x")
    training = store.as_of().training_set(
        ["2021-05-15"], {"newest": x, "own": x.at(0), "next": x.at(1)}, {"y": x.exact(0)}
    )
    X, y = training.xy(train_on="refit")
    assert (cells(X.iloc[0]), y.item()) == ([3, None, None], 4)


def test_an_entity_that_stopped_is_not_told_apart_before_it_did(store):
    store.ingest(
        "x", pd.concat([monthly(np.arange(30.0), id="on"), monthly(np.arange(12.0), id="off")]), keys="id"
    )
    x = ak.col("x")
    decisions = {"decided_at": ["2021-08-31"] * 2, "id": ["on", "off"]}
    X, _ = store.as_of().training_set(decisions, {"x": x}, {"y": x.exact(1)}).xy(train_on="refit")
    assert cells(X["x"]) == [6, 6]


@pytest.mark.parametrize("frequency", ["D", "irregular", "h"])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_unrevised_data_on_a_steady_schedule_trains_as_in_real_time(store, frequency, zone):
    step = pd.Timedelta(hours=1 if frequency == "h" else 24)
    times = pd.date_range("2021-01-04", periods=40, freq=step, tz="UTC" if frequency == "h" else None)
    rows = pd.DataFrame({"observed_at": times, "released_at": times + 2 * step, "value": np.arange(40.0)})
    store.ingest("x", rows, frequency=frequency, timezone=zone)
    decided = (times if times.tz else times.tz_localize("UTC"))[8:] + step * 0.6
    x = ak.col("x")
    training = store.as_of().training_set(decided, {"x": x, "sum": x.rolling(3).sum()}, {"y": x.exact(1)})
    (real_time,), (refitted,) = (
        training.walk_forward(refits=decided[20:21], train_on=way) for way in ("decision", "refit")
    )
    assert len(refitted.train) > 10
    assert_frame_equal(refitted.train, real_time.train)


def test_decisions_before_the_archive_have_the_entities_with_a_period_by_then(store):
    rows = pd.concat(
        [
            monthly(np.ones(30), id="old"),
            monthly(np.ones(20), "2021-11", id="new"),
            monthly([1, 1], id="gone"),
        ]
    )
    store.ingest("x", rows.assign(released_at=rows["released_at"].clip(lower="2022-06-10")), keys="id")
    view, times = store.as_of(), ["2022-06-30", "2020-12-31", "2021-02-28", "2021-12-31"]
    found = view.decisions("x", times, max_age="3mo", before_archive=True)
    assert list(zip(days(found["decided_at"]), found["id"], found["survivor"], strict=True)) == [
        ("2022-06-30", "new", False),
        ("2022-06-30", "old", False),
        ("2021-02-28", "gone", True),
        ("2021-02-28", "old", True),
        ("2021-12-31", "new", True),
        ("2021-12-31", "old", True),
    ]
    assert "4 decisions lie before the archive" in view.training_set(found, {"x": ak.col("x")}).explain()
    with pytest.warns(ak.AsknownWarning, match="left out"):
        assert store.as_of("2022-01-01").decisions("x", times, before_archive=True).empty


def test_explain_says_that_a_derived_dataset_saw_its_whole_vintage(store):
    store.ingest("x", vintage(0), keys="id")
    store.derive("d", "FROM x", inputs="x")
    explanation = store.as_of().training_set(TIMES, {"d": ak.col("d.quick").where(id="a")}).explain()
    assert "whole vintage" in explanation


@pytest.mark.parametrize("hindsight", [False, True])
def test_a_change_from_the_newest_period_is_a_label_before_the_archive_too(panel, hindsight):
    labels = {"y": quick.exact(1) - quick.restated()}
    training = training_of(panel.as_of(), {"quick": quick}, labels)
    training = training.with_hindsight() if hindsight else training
    fold = next(training.walk_forward(refits=REFITS, train_on="refit"))
    plain = training_of(panel.as_of(), {"quick": quick})
    levels = next(plain.walk_forward(refits=REFITS, train_on="refit")).train
    assert fold.train["decided_at"].min() == TIMES[0]
    pd.testing.assert_series_equal(fold.train["y"], levels["y"] - levels["quick"], check_names=False)
    assert_frame_equal(fold.test, training.to_pandas().loc[fold.test.index])
    _, y = training_of(panel.as_of(REFITS[0]), {"quick": quick}, labels, TIMES[:34]).xy(train_on="refit")
    assert cells(y) == cells(fold.train["y"])
    backtest = training.backtest(Ridge(), refits=REFITS, train_on="refit")
    real_time = list(training.walk_forward(refits=REFITS))[1].train
    outcomes = backtest.outcomes_at(REFITS[1])
    assert len(outcomes) and cells(outcomes["y"]) == cells(real_time["y"][outcomes.index])


@pytest.mark.parametrize("version", [quick, quick.settled("20d") * 1])
def test_the_cut_never_hands_a_nowcast_its_own_label(panel, version):
    def fold(refit, **options):
        decisions = pd.DataFrame({"decided_at": TIMES[:33] + pd.Timedelta(days=1), "id": "a"})
        training = panel.as_of().training_set(decisions, {"quick": quick}, {"y": version.exact(-1)})
        return next(training.walk_forward(refits=[refit], train_on="refit", **options)).train

    with pytest.raises(ak.InputError, match="would see the period that label 'y' is about"):
        fold("2021-06-20")
    assert fold("2021-06-20", published="drop").empty
    kept, timely = fold("2021-06-20", published="keep"), fold("2021-07-01")
    assert len(kept) > 30 and (kept["quick"] == kept["y"]).all()
    assert len(timely) > 30 and (timely["quick"] != timely["y"]).all()


def test_published_rows_are_dropped_before_the_archive_too(store):
    store.ingest("x", vintage(0), keys="id")
    decisions = pd.DataFrame({"decided_at": TIMES[:20], "id": "a"})
    view = store.as_of()
    training = view.training_set(decisions, {"quick": quick}, {"y": quick.exact(-1), "z": slow.exact(-1)})
    with pytest.raises(ak.InputError, match="20 of 20 training rows"):
        training.xy("y", train_on="refit")
    assert [len(training.xy(name, train_on="refit", published="drop")[1]) for name in "yz"] == [0, 20]


def test_every_operator_sees_only_the_cut(panel, tmp_path):
    """The plain query of a store that holds nothing past the cut is the reference."""
    features = {
        "days": slow.rolling("200d").median(),
        "offset": quick.rolling(3, offset=2).slope(),
        "expanding": slow.expanding().rank(),
        "weighted": quick.ewm(span=4).mean(),
        "pair": quick.rolling(6).corr(slow),
        "filtered": quick.filter(slow > 0),
        "quarter": slow.resample("Q").sum(),
        "to date": quick.resample("Q", partial=True).mean(),
        "series": quick.across("id").mean().lag(1),
        "features": slow.latest().across("id").sum(),
        "function": quick.transform(demeaned).across("id", where=slow > -9).max(),
        "other": slow.where(id="b").rolling(2).last(),
    }
    times = TIMES[[9, 31]]
    training = training_of(panel.as_of(), features, times=times)
    train = next(training.walk_forward(refits=REFITS, train_on="refit")).train
    for time, rows in train.groupby("decided_at"):
        cut = panel.as_of(REFITS[0]).read("x")
        for (key, column), behind in BEHIND.items():
            is_later = cut["observed_at"] > (time.to_period("M") - behind).start_time
            cut.loc[is_later & (cut["id"] == key), column] = np.nan
        store = ak.Store(tmp_path / str(time.date()))
        store.ingest("x", cut.dropna(subset="quick"), keys="id", released_at=time.date())
        expected = store.as_of().training_set(rows[["decided_at", "id"]], features).to_pandas()
        assert expected.count().all()
        assert_frame_equal(rows[list(features)], expected[list(features)])
    assert len(train) == 4
