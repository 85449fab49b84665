"""`time_until` and `any_within` make a survival pair."""

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from tests.tables import cells, monthly

X = ak.col("x")
DAYS = pd.date_range("2024-01-01", periods=60)


def pair(view, decisions, series, horizon, **options):
    labels = {"time": series.time_until(horizon, **options), "seen": series.any_within(horizon, **options)}
    found = view.training_set(decisions, labels=labels).to_pandas()
    assert found["time_known_at"].equals(found["seen_known_at"])
    assert str(ak.parse(str(labels["time"]))) == str(labels["time"])
    return found


def test_periods_are_counted_to_the_first_true(store):
    store.ingest("x", monthly([0, 0, 0, 0, 1, 1, None, 0, 0]))
    times = pd.date_range("2021-01-31", periods=8, freq="ME")
    assert cells(pair(store.as_of(), times, X, 3)["time"]) == [3, 3, 2, 1, 1, None, None, None]
    waited = pair(store.as_of(), times, X, 3, wait="1d", gaps="false")
    assert cells(waited["time"]) == [3, 3, 2, 1, 1, 3, None, None]
    assert cells(waited["seen"])[:2] == [False, True]


@pytest.mark.parametrize("kind", ["events", "irregular"])
@pytest.mark.parametrize("stamped", [False, True])
def test_a_duration_runs_to_the_first_true_observation_or_event(store, kind, stamped):
    rng = np.random.default_rng(0)
    at = DAYS[rng.random(len(DAYS)) < 0.4].union(DAYS[[0, -1]])
    times, decisions = (at + pd.Timedelta("9h")).tz_localize("UTC") if stamped else at, DAYS[1:45]
    decisions = (decisions + pd.Timedelta("20h")).tz_localize("UTC") if stamped else decisions
    values = rng.random(len(at)) < 0.3
    rows = pd.DataFrame({"observed_at": times, "released_at": times, "value": values})
    log = {"event_id": "id", "since": "2024-01-01", "reported_within": "0d"} if kind == "events" else {}
    store.ingest("x", rows.assign(id=rows.index) if log else rows, frequency=kind, **log)

    found = pair(store.as_of(), decisions, ak.col("x.value"), "7d")
    week = pd.Timedelta(days=7)
    waits = [
        [time - decided for time in times[values] if decided < time <= decided + week]
        for decided in decisions
    ]
    assert found["time"].tolist() == [min(each, default=week) for each in waits]
    assert found["seen"].tolist() == list(map(bool, waits)) and 0 < found["seen"].mean() < 1


def test_it_is_refused_where_entities_stop(store):
    store.ingest("x", pd.concat([monthly([0] * 9, id=1), monthly([0, 1], id=2)]), keys="id")
    decisions = {"id": [1, 2], "decided_at": ["2021-01-31"] * 2}
    with pytest.raises(ak.InputError, match=r'\.time_until\(4, wait="10d", gaps="false"\)'):
        pair(store.as_of(), decisions, X, 4)
    assert cells(pair(store.as_of(), decisions, X, 4, wait="10d", gaps="false")["time"]) == [4, 1]
