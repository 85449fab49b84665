"""An event log's silence is never taken for zero events where something else explains it."""

import pandas as pd
import pyarrow as pa
import pytest
from sklearn.dummy import DummyClassifier

import asknown as ak

bought = ak.col("tx")
WEEK = {"week": bought.rolling("7d").count()}
CHURN = {"churn": ~bought.any_within("7d")}
LOG = {"keys": "customer", "frequency": "events", "event_id": "id", "since": "2023-12-01"}

OUTPUTS = {
    "to_pandas": lambda training, _: training.to_pandas(),
    "to_arrow": lambda training, _: training.to_arrow(),
    "to_parquet": lambda training, path: training.to_parquet(path / "out.parquet"),
    "batches": lambda training, _: next(training.batches(1, shard=(0, 1))),
    "stream": lambda training, _: pa.table(training),
    "x": lambda training, _: training.x(),
    "xy": lambda training, _: training.xy(),
    "folds": lambda training, _: list(training.walk_forward(refits="7d")),
    "backtest": lambda training, _: training.backtest(DummyClassifier(), refits="7d"),
}


def daily_buyer(store, days=None, delay="0d"):
    days = pd.date_range("2024-01-01", "2024-03-31") if days is None else days
    rows = pd.DataFrame({"customer": "Ann", "id": range(len(days)), "observed_at": days})
    store.ingest(
        "tx", rows.assign(released_at=days + pd.Timedelta(delay.upper())), reported_within="1d", **LOG
    )


def at(*times, customer="Ann"):
    return pd.DataFrame({"customer": customer, "decided_at": times})


@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_every_output_refuses_a_decision_after_the_log_stalled(store, tmp_path, output):
    daily_buyer(store)
    training = store.as_of().training_set(at("2024-02-01", "2024-03-01", "2024-04-30"), WEEK, CHURN)
    with pytest.raises(ak.InputError, match=r"1 of 3 decisions.*'tx'.*2024-03-31"):
        output(training, tmp_path)
    assert "week" in training.explain() and "week" in training.summary().index


def test_an_empty_release_says_that_nothing_happened(store):
    daily_buyer(store)
    with pytest.raises(ak.InputError, match=r"store.ingest\('tx', pd.DataFrame\(\), released_at="):
        store.as_of().scoring_set(["Ann"], {"recency": bought.age()}, at="2024-04-30").x()
    store.ingest("tx", pd.DataFrame(), released_at="2024-04-30", snapshot=False)
    assert store.as_of().scoring_set(["Ann"], WEEK, at="2024-04-30").x()["week"].tolist() == [0]


def test_prepared_features_are_refused_only_at_the_times_that_are_too_late(store):
    daily_buyer(store)
    prepared = store.as_of().prepare(WEEK)
    assert prepared.get(customer="Ann") == {"week": 7} and prepared.get(customer="Bob") == {"week": 0}
    with pytest.raises(ak.InputError, match="too long after"):
        prepared.get("2024-04-30", customer="Ann")


def test_a_decision_past_the_cutoff_is_refused_too(store):
    daily_buyer(store)
    with pytest.raises(ak.InputError, match="2024-02-01"):
        store.as_of("2024-02-01").training_set(at("2024-03-01"), WEEK).to_pandas()
    assert store.as_of("2024-02-01").training_set(at("2024-02-02"), WEEK).to_pandas()["week"].tolist() == [6]


def test_a_usual_silence_is_no_stall(store):
    daily_buyer(store, pd.bdate_range("2024-01-01", "2024-03-29"))  # It ends on a Friday.
    assert store.as_of().scoring_set(["Ann"], WEEK, at="2024-03-31").x()["week"].tolist() == [5]
    with pytest.raises(ak.InputError, match="too long after"):
        store.as_of().scoring_set(["Ann"], WEEK, at="2024-04-03").x()


def test_an_assumed_delay_elsewhere_does_not_move_scoring_into_the_future(store):
    today = pd.Timestamp.now("UTC").tz_localize(None).normalize()
    days = pd.date_range(end=today, periods=30)
    daily_buyer(store, days)
    store.ingest("weather", pd.DataFrame({"observed_at": days, "rain": 1.0}), frequency="D", delay="7d")
    assert store.as_of().scoring_set(["Ann"], WEEK | {"rain": ak.col("weather")}).x()["week"].tolist() == [7]


def test_a_feature_is_null_before_the_first_release(store):
    rows = pd.DataFrame({"customer": "Ann", "id": [1, 2], "observed_at": ["2024-01-05", "2024-02-28"]})
    store.ingest("tx", rows, released_at="2024-03-01", reported_within="1d", **LOG)
    found = store.as_of().training_set(at("2024-01-06", "2024-03-01"), WEEK).to_pandas()
    assert found["week"].tolist() == [pd.NA, 1]


@pytest.mark.parametrize("output", OUTPUTS.values(), ids=OUTPUTS)
def test_every_output_refuses_decisions_of_which_no_key_matches(store, tmp_path, output):
    daily_buyer(store)
    training = store.as_of().training_set(at("2024-02-01", "2024-03-01", customer="ANN"), WEEK, CHURN)
    with pytest.raises(ak.InputError, match=r"'ANN'.*'Ann'.*scoring_set"):
        output(training, tmp_path)


def test_new_customers_are_scored_and_may_be_among_those_trained_on(store):
    daily_buyer(store)
    view = store.as_of()
    assert view.scoring_set(["Bob"], WEEK).x()["week"].tolist() == [0]
    training = view.training_set(at("2024-02-01", "2024-02-01", customer=["Bob", "Ann"]), WEEK)
    assert [batch["week"].item() for shard in (0, 1) for batch in training.batches(shard=(shard, 2))] == [
        0,
        7,
    ]


def test_a_fixed_key_that_matches_nothing_is_refused(store):
    daily_buyer(store)
    with pytest.raises(ak.InputError, match=r"'ann'.*'Ann'"):
        store.as_of().training_set(
            ["2024-02-01"], {"n": bought.where(customer="ann").rolling("7d").count()}
        ).x()


@pytest.mark.parametrize("zone", [None, "UTC"], ids=["by day", "by instant"])
def test_outcomes_that_are_dated_at_their_decision_need_a_side(store, zone):
    paid = pd.date_range("2024-01-01 10:30" if zone else "2024-01-01", periods=20, tz=zone)
    decisions = pd.DataFrame({"customer": [f"c{number}" for number in range(20)], "decided_at": paid})
    chargebacks = decisions[::5].rename(columns={"decided_at": "observed_at"})
    chargebacks = chargebacks.assign(id=1, released_at=paid[::5] + pd.Timedelta(days=7))
    store.ingest("tx", chargebacks, reported_within="10d", **LOG)
    store.ingest("tx", pd.DataFrame(), released_at=paid[-1] + pd.Timedelta(days=60))

    def positives(label):
        return store.as_of().training_set(decisions, labels={"y": label}).to_pandas()["y"].sum()

    for label in (bought.any_within("30d"), bought.within("30d").count()):
        with pytest.raises(ak.InputError, match=r"miss 100%.*closed='both'.*closed='right'"):
            positives(label)
    assert positives(bought.any_within("30d", closed="both")) == 4
    assert positives(bought.within("30d", closed="left").count()) == 4
    assert positives(bought.any_within("30d", closed="right")) == 0


@pytest.mark.parametrize("horizon", ["1d", "7d", "28d"])
def test_a_log_that_is_merely_a_day_behind_needs_no_side(store, horizon):
    daily_buyer(store, delay="1d")
    decisions = at(*pd.date_range("2024-01-10", "2024-02-20"))
    assert (
        store.as_of().training_set(decisions, labels={"y": bought.any_within(horizon)}).to_pandas()["y"].all()
    )


def test_the_ends_of_a_window_over_days_are_whole_days(store):
    daily_buyer(store)
    features = {
        closed: bought.rolling("7d", closed=closed).count() for closed in ("right", "left", "both", "none")
    }
    features["before"] = bought.expanding(closed="left").count()
    assert store.as_of().training_set(at("2024-01-20"), features).x().iloc[0].tolist() == [7, 7, 8, 6, 19]
