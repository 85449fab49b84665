"""Panels that are large enough for the fast paths to engage unforced, held to plain Python."""

from bisect import bisect_right
from collections import defaultdict
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import asknown as ak

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

x = ak.col("x")
ENTITIES, DAYS = 24, 100
LOG = {"frequency": "events", "event_id": "id", "since": "2020-01-01", "reported_within": "2d"}


def deviation(values):
    if len(values) < 2:
        return np.nan
    mean = sum(values) / len(values)
    return (sum((value - mean) ** 2 for value in values) / (len(values) - 1)) ** 0.5


STATISTICS = {"count": len, "sum": sum, "min": lambda values: min(values, default=np.nan), "std": deviation}


def dated(rows, *names):
    frame = pd.DataFrame(rows, columns=names)
    for name in [name for name in names if name.endswith("_at")]:
        frame[name] = np.datetime64("2021-01-01") + frame[name].to_numpy().astype("m8[D]")
    return frame


def decisions(rng):
    """Shuffled, with repeats. The first and last entity are not stored, and one that is goes unasked."""
    pairs = [(e, d) for e in range(-1, ENTITIES + 1) for d in range(-2, DAYS + 20) if e != 7]
    return [pairs[i] for i in rng.permutation(len(pairs) * 3 // 2) % len(pairs)]


def answers(store, pairs, features, cutoff=None):
    view = store.as_of(cutoff and np.datetime64("2021-01-01") + np.timedelta64(cutoff, "D"))
    frame = view.training_set(dated(pairs, "e", "decided_at"), features).to_pandas()
    return frame[list(features)].astype(float).to_numpy()


def vintages(rows):
    """From (entity, cell, release, value) to the cells that have a value, for an entity on a day."""
    days, states = defaultdict(lambda: [-np.inf]), defaultdict(lambda: [{}])
    for entity, cell, release, value in sorted(rows, key=lambda row: row[2]):
        state = states[entity][-1] | {cell: value}
        days[entity].append(release)
        states[entity].append({cell: value for cell, value in state.items() if value is not None})
    return lambda entity, day: states[entity][bisect_right(days[entity], day) - 1]


def releases(rng, periods, *, ahead, revisions):
    rows = {}
    for entity in range(ENTITIES):
        for period in (p for p in periods if rng.random() < 0.9):
            first = period + int(rng.choice([0, 1, 2, 20, -4 * ahead]))
            rows[entity, period, first] = float(rng.integers(1, 1000))
            for later in rng.integers(1, 30, revisions * (rng.random() < 0.1)).tolist():
                rows[entity, period, first + later] = None if rng.random() < 0.3 else float(later)
    return [(*cell, value) for cell, value in rows.items()]


@pytest.mark.parametrize(
    ("frequency", "step", "ahead", "revisions", "cutoff"),
    [("D", 1, 0, 1, None), ("D", 5, 1, 12, 70), ("irregular", 2, 1, 2, None), ("irregular", 3, 0, 0, 70)],
)
def test_anchors_lags_and_windows(store, frequency, step, ahead, revisions, cutoff):
    rng = np.random.default_rng(step)
    rows, pairs = releases(rng, range(0, DAYS, step), ahead=ahead, revisions=revisions), decisions(rng)
    store.ingest("x", dated(rows, "e", "observed_at", "released_at", "value"), keys="e", frequency=frequency)
    known, lengths = vintages(rows), (17, 32)

    def expected(entity, day):
        vintage = known(entity, min(day, cutoff or day))
        if not (begun := sorted(period for period in vintage if period <= day)):
            return [np.nan] * len(features)
        back = begun[::-1] if frequency == "irregular" else range(begun[-1], -1, -1)
        values = [vintage.get(period) for period in back] + [None] * max(lengths)
        row = [values[0], values[0] if day - begun[-1] <= 3 else None, values[1]]
        row.append(None if None in values[:18] else deviation(values[:18]))
        for length in lengths:
            window = [value for value in values[:length] if value is not None]
            row += [statistic(window) for statistic in STATISTICS.values()]
        return row

    features = {"now": x, "fresh": x.latest(max_age="3d"), "lag": x.lag(1), "whole": x.rolling(18).std()}
    for length in lengths:
        features |= {f"{s}{length}": getattr(x.rolling(length, min_periods=1), s)() for s in STATISTICS}
    found, once = answers(store, pairs, features, cutoff), {pair: expected(*pair) for pair in set(pairs)}
    wanted = np.array([once[pair] for pair in pairs], float)
    anchored = ~np.isnan(wanted[:, 0])
    np.testing.assert_allclose(found[anchored], wanted[anchored], rtol=1e-12)
    assert np.isnan(found[~anchored, :4]).all()
    np.testing.assert_array_equal(answers(store, pairs[:50], features, cutoff), found[:50])


@pytest.mark.parametrize("cutoff", [None, 70])
def test_event_windows(store, cutoff):
    rng = np.random.default_rng(0)
    rows, pairs = releases(rng, range(0, DAYS, 2), ahead=1, revisions=2), decisions(rng)
    pairs = [(entity, day) for entity, day in pairs if day <= (cutoff or day) + 1]  # later ones are refused
    # Small values also move the event.
    rows = [(e, id, release, v and (id + (v < 9) * int(v), v / 8)) for e, id, release, v in rows]
    log = [(e, id, (event or [id])[0], release, event and event[1]) for e, id, release, event in rows]
    store.ingest(
        "x", dated(log, "e", "id", "observed_at", "released_at", "value"), keys="e", late="accept", **LOG
    )
    known = vintages(rows)

    def expected(entity, day):
        events = known(entity, min(day, cutoff or day)).values()
        window = [value for happened, value in events if day - 9 < happened <= day]
        return [statistic(window) for statistic in STATISTICS.values()]

    found = answers(store, pairs, {name: getattr(x.rolling("9d"), name)() for name in STATISTICS}, cutoff)
    np.testing.assert_allclose(found, [expected(*pair) for pair in pairs], rtol=1e-12)


def test_many_entities_on_few_days(store):
    rows = [(e, day, day + 1, e + day / 2) for e in range(1500) for day in (0, 1)]
    store.ingest("x", dated(rows, "e", "observed_at", "released_at", "value"), keys="e", frequency="D")
    pairs = [(e, day) for e in range(1500) for day in (0, 1, 2)]
    training = store.as_of("2021-02-01").training_set(
        dated(pairs, "e", "decided_at"), {"f": x}, {"y": x.exact(0)}
    )
    frame = training.to_pandas()
    np.testing.assert_array_equal(frame["f"], [e + (day - 1) / 2 if day else np.nan for e, day in pairs])
    np.testing.assert_array_equal(frame["y"], [e + day / 2 if day < 2 else np.nan for e, day in pairs])


def test_entities_that_share_a_series_each_see_its_releases(store):
    own = [(e, 0, 0, 0.0) for e in (0, 1)]
    store.ingest("x", dated(own, "e", "observed_at", "released_at", "value"), keys="e", frequency="D")
    shared = [(day, day + 1, float(day)) for day in range(2100)]
    store.ingest("g", dated(shared, "observed_at", "released_at", "value"), frequency="D")
    pairs = [(e, day) for e in (0, 1) for day in range(1, 2100)]
    found = answers(store, pairs, {"f": x.latest() + ak.col("g").latest()})
    assert found[:, 0].tolist() == [day - 1 for _, day in pairs]


@pytest.mark.parametrize("extreme", [1e308, np.inf])
def test_an_extreme_event_spoils_no_other_window(store, extreme):
    log = [(0, 0, 0, 0, extreme), (0, 1, 5, 5, 0.1)]
    store.ingest("x", dated(log, "e", "id", "observed_at", "released_at", "value"), keys="e", **LOG)
    assert answers(store, [(0, 3), (0, 5)], {"f": x.rolling("2d").sum()})[:, 0].tolist() == [0, 0.1]


@pytest.mark.parametrize(("days", "following"), [(70, 63), (70, 64), (70, 65), (70, None), (3, None)])
def test_the_next_observation_lies_past_many_withdrawn_ones(store, days, following):
    rows = [(0, day, 100, float(day)) for day in range(days)] + [(1, 0, 100, -1.0)]
    rows += [(0, day, 101, None) for day in range(1, following or days)]
    frame = dated(rows, "e", "observed_at", "released_at", "value")
    store.ingest("x", frame, keys="e", frequency="irregular")
    labels = {"y": x.exact(1), "near": x.exact(2)}
    found = store.as_of().training_set(dated([(0, 0)], "e", "decided_at"), labels=labels).to_pandas()
    np.testing.assert_array_equal(
        found.loc[0, ["y", "near"]].astype(float), np.add(following or np.nan, [0, 1])
    )


def test_a_release_is_unseen_a_microsecond_early_where_floats_would_round_it(store):
    early, late = (pd.Timestamp(text, tz="UTC").as_unit("us") for text in ("1300-01-05", "1600-01-01"))
    rows = [(e, "1300-01-01", early, 1.0) for e in range(600)]
    rows += [(0, "1300-01-02", late + np.timedelta64(1, "us"), 2.0)]
    rows += [(1, "1300-01-02", early - np.timedelta64(1, "D"), 1.0)]  # out of order
    frame = pd.DataFrame(rows, columns=["e", "observed_at", "released_at", "value"])
    store.ingest("x", frame, keys="e", frequency="D")
    training = store.as_of().training_set(pd.DataFrame({"e": [0], "decided_at": [late]}), {"f": x})
    assert training.to_pandas()["f"].tolist() == [1]


def test_the_first_stored_row_is_no_anchor_without_a_value(store):
    rows = [(0, 0, 0, None, 1.0), (0, 1, 9, 1.0, 1.0), (1, 0, 0, None, 1.0)]
    store.ingest("x", dated(rows, "e", "observed_at", "released_at", "a", "b"), keys="e", frequency="D")
    features = {
        "count": ak.col("x.a").rolling(2, min_periods=1).count(),
        "b": ak.col("x.a").fill_null(0) + ak.col("x.b"),
    }
    first, second = answers(store, [(0, 3), (1, 3)], features)
    np.testing.assert_array_equal(first, second)


def panel(store, rng, **options):
    """Releases at noon in UTC if there are options, and else by day."""
    rows = releases(rng, range(0, 400, 7), ahead=0, revisions=2)
    frame = dated(rows, "e", "observed_at", "released_at", "value")
    frame["e"] = "id" + frame["e"].astype(str)
    if options:
        frame["released_at"] = frame["released_at"].dt.tz_localize("UTC") + pd.to_timedelta(
            12 * 3600 * 10**6 + np.arange(len(frame)), "us"
        )
    store.ingest("x", frame, keys="e", frequency="W-FRI", **options)


def in_small_parts(view, asked, **terms):
    """Too few rows at a time for any of the fast paths."""
    parts = (asked.iloc[start : start + 900] for start in range(0, len(asked), 900))
    return pd.concat(view.training_set(part, **terms).to_pandas() for part in parts)


@pytest.mark.parametrize("memory_limit", [None, "2MB"])
@pytest.mark.parametrize("lifetime", [400, 30])
def test_labels_alone_are_those_of_each_decision(store, memory_limit, lifetime):
    rng = np.random.default_rng(1)
    panel(store, rng)
    entity = rng.integers(-1, ENTITIES, 9000)
    day = (entity * 17 + rng.integers(0, lifetime, len(entity))) % 400
    kept = (entity != 9) | (day < 150)  # the last entity's last weeks go unasked
    asked = dated(np.c_[entity, day][kept], "e", "decided_at")
    asked["e"] = ("id" + asked["e"].astype(str)).where(asked["e"] >= 0).astype("category")
    labels = {
        "next": x.exact(1, gaps="drop"),
        "high": (x > 900).any_within(5, gaps="drop"),
        "total": x.within(20, wait="9d", gaps="last").sum() / 2,
    }
    view = ak.Store(store.path, memory_limit=memory_limit).as_of("2022-01-01")
    with patch("asknown._query.plan.passes._MOST_ROWS", 16 if memory_limit else 500):
        found = pd.concat(view.training_set(asked, labels=labels).batches())
    wanted = in_small_parts(view, asked, features={"unused": x}, labels=labels).drop(columns="unused")
    assert found["next"].notna().any()
    pd.testing.assert_frame_equal(found, wanted, check_exact=True)


def test_releases_at_instants_reach_the_first_decision_that_sees_them(store):
    rng = np.random.default_rng(2)
    panel(store, rng, timezone="America/Havana")
    out = store.as_of().history("x")
    around = [out.assign(decided_at=out["released_at"] + pd.Timedelta(k, "us")) for k in (-1, 0, 1, 10**9)]
    asked = pd.concat(around, ignore_index=True)[["e", "decided_at"]].sample(frac=1, random_state=0)
    features = {"now": x, "change": x.diff(1), "since": x.released_at(), "fresh": x.latest(max_age="1mo")}
    found = store.as_of().training_set(asked, features).to_pandas()
    assert (found["since"] == found["decided_at"]).any()
    assert not (found["since"] > found["decided_at"]).any()
    pd.testing.assert_frame_equal(found, in_small_parts(store.as_of(), asked, features=features))


def test_a_large_frame_is_the_callers_to_change(store):
    panel(store, np.random.default_rng(3))
    asked = dated([("id1", 300)] * 40_000, "e", "decided_at")
    training = store.as_of().training_set(asked, {"a": x, "b": x, "high": x > 0, "at": x.observed_at()})
    frame, before = training.to_pandas(), training.to_pandas()
    frame.loc[0, ["a", "high", "at"]] = [-1.0, pd.NA, pd.NaT]
    assert frame.loc[0, "b"] == frame.loc[1, "a"] == before.loc[0, "a"] > 0
    pd.testing.assert_frame_equal(training.to_pandas(), before)


@pytest.mark.parametrize("stand_in", [0, ""])
def test_a_missing_key_is_not_the_key_that_it_sorts_with(store, stand_in):
    rows = dated([(stand_in, 0, 0, 1.0)], "e", "observed_at", "released_at", "value")
    store.ingest("x", rows, keys="e", frequency="D")
    asked = dated([(stand_in, 1), (None, 1)], "e", "decided_at").convert_dtypes()
    found = store.as_of().training_set(asked, {"f": x}).to_pandas()
    np.testing.assert_array_equal(found["f"], [1, np.nan])


def test_windows_of_one_length_share_only_what_they_have_in_common(store):
    rows = [(0, day, day + 1, 1.0) for day in range(200)]
    store.ingest("x", dated(rows, "e", "observed_at", "released_at", "value"), keys="e", frequency="D")
    rows += [(0, 20, 40, 101.0)]
    store.ingest("y", dated(rows, "e", "observed_at", "released_at", "value"), keys="e", frequency="D")
    both = x.rolling(30).sum() + ak.col("y").rolling(30).sum()
    found = answers(store, [(0, day) for day in range(1, 201)], {"f": both})
    assert found[29:, 0].tolist() == [60 + 100 * (40 <= day <= 50) for day in range(30, 201)]


def test_a_later_forecast_changes_nothing_where_a_day_begins_twice(store):
    """In 2005, St John's went back from 00:01 to 23:01."""
    rows = pd.DataFrame(
        {
            "observed_at": ["2005-10-29", "2005-10-30", "2006-01-02"],
            "released_at": ["2005-10-29T12:00Z", "2005-10-30T02:30:30Z", "2005-12-01T12:00Z"],
            "value": [1.0, 2.0, 3.0],
        }
    )
    found = []
    for batch in (rows[:2], rows):
        store.ingest("x", batch, frequency="D", timezone="America/St_Johns")
        found += store.as_of().training_set(["2005-10-30T03:00Z"], {"f": x}).to_pandas()["f"].tolist()
    assert found == [1, 1]


def test_a_value_that_no_decision_reads_is_not_refused(store):
    rows = [(e, day, day, 9.0 if (e, day) == (7, 90) else 0.0) for e in range(60) for day in range(100)]
    store.ingest("x", dated(rows, "e", "observed_at", "released_at", "value"), keys="e", frequency="D")
    pairs = [(e, day) for e in range(60) for day in range(50 if e == 7 else 95)]
    training = store.as_of().training_set(dated(pairs, "e", "decided_at"), labels={"y": x.any_within(3)})
    assert training.to_pandas()["y"].tolist() == [False] * len(pairs)


def test_a_day_that_the_clocks_skip_has_no_total(store):
    hours = pd.date_range("2011-12-28", "2012-01-01", freq="h", tz="Pacific/Apia", inclusive="left")
    rows = pd.DataFrame({"observed_at": hours, "released_at": hours + pd.Timedelta(hours=1), "value": 1.0})
    store.ingest("x", rows, frequency="h", timezone="Pacific/Apia")
    daily = x.resample("D").sum()
    features = {"total": daily, "day": daily.observed_at(), "before": daily.lag(1)}
    found = (
        store.as_of().training_set(["2011-12-31T05:00+14:00", "2012-01-01T05:00+14:00"], features).to_pandas()
    )
    assert found["total"].tolist() == [24, 24]
    assert found["day"].dt.day.tolist() == [29, 31]
    np.testing.assert_array_equal(found["before"], [24, np.nan])
