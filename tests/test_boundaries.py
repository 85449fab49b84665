"""Each rule on the last day that it does not hold, and the first that it does."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from tests.tables import cells, days, monthly

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

x = ak.col("x")
LOG = {"frequency": "events", "event_id": "id", "since": "2021-01-01", "reported_within": "2d"}


def day(number):
    return dt.date(2020, 12, 31) + dt.timedelta(days=int(number))


def daily(*rows):
    """Each is (period, release, value), in days from the start of 2021."""
    return pd.DataFrame(
        [(day(p), day(r), v) for p, r, v in rows], columns=["observed_at", "released_at", "value"]
    )


def feature(store, expression, numbers):
    return cells(store.as_of().training_set([day(n) for n in numbers], {"f": expression}).to_pandas()["f"])


def label(store, expression, decided, cutoffs):
    frames = (store.as_of(day(n)).training_set([day(decided)], labels={"y": expression}) for n in cutoffs)
    return [cells(frame.to_pandas()["y"])[0] for frame in frames]


@pytest.mark.parametrize("releases", [2, 3, 12])
def test_each_revision_counts_from_its_own_day(store, releases):
    store.ingest("x", daily(*((1, 10 + n, n) for n in range(releases))), frequency="D")
    expected = [None, *range(releases), releases - 1]
    assert feature(store, x, range(9, 11 + releases)) == expected
    assert [
        (cells(store.as_of(day(n)).read("x")["value"]) or [None])[0] for n in range(9, 11 + releases)
    ] == expected
    assert [len(store.as_of(day(n)).history("x")) for n in (9, 10, 11)] == [0, 1, 2]
    assert [len(store.as_of(day(n)).releases("x")) for n in (9, 10, 11)] == [0, 1, 2]
    described = [store.as_of(day(n)).describe("x") for n in (9, 10, 11)]
    assert [(d.entities, d.rows, d.vintages) for d in described] == [(0, 0, 0), (1, 1, 1), (1, 2, 2)]
    assert days(d.first_release for d in described) == [None, "2021-01-10", "2021-01-10"]
    assert days(d.last_release for d in described) == [None, "2021-01-10", "2021-01-11"]
    assert [len(store.as_of(day(n)).decisions("x", [day(9), day(10)])) for n in (9, 10)] == [0, 1]


@pytest.mark.parametrize("late", range(7))
def test_the_anchor_moves_on_the_day_of_the_release(store, late):
    store.ingest("x", daily(*((p, p + late, p) for p in range(1, 30))), frequency="D")
    assert feature(store, x, [15, 16]) == [15 - late, 16 - late]


def test_the_anchor_is_found_behind_a_long_run_of_nulls(store):
    blanks = [(p, 300, None) for p in range(1, 200)]
    store.ingest("x", daily(*blanks, (5, 301, 1.0), (70, 302, 2.0), (70, 304, None)), frequency="D")
    assert feature(store, x, range(300, 305)) == [None, 1, 2, 2, 1]


def test_ages_are_inclusive(store):
    store.ingest("x", daily((1, 2, 1), (2, 3, 2)), frequency="D")
    assert feature(store, x.latest(max_age="3d"), [5, 6]) == [2, None]
    assert feature(store, x.settled("3d"), [3, 4, 5]) == [None, 1, 2]
    assert label(store, x.settled("3d").exact(1), 1, [4, 5]) == [None, 2]


def test_a_release_on_a_periods_first_day_is_an_outcome(store):
    store.ingest("x", daily((5, 4, 1), (6, 6, 2), (7, 3, 3), (8, 3, 4), (8, 8, 5)), frequency="D")
    assert [label(store, x.exact(0), period, [20])[0] for period in (5, 6, 7, 8)] == [None, 2, None, 5]
    for release in (4, 5):
        store.ingest("y", daily((5, release, 1)), frequency="D", snapshot=True)
    assert label(store, ak.col("y").exact(0), 5, [4, 5]) == [None, 1]


def test_a_gap_begins_with_the_later_release_or_the_end_of_the_wait(store):
    store.ingest("x", daily((1, 2, 0), (3, 7, 0)), frequency="D")
    assert label(store, x.exact(1).fill_null(-1), 1, [6, 7]) == [None, -1]
    for release in (4, 8, 9):
        store.ingest("x", pd.DataFrame(), released_at=day(release))
    assert label(store, x.any_within(1, wait="7d", gaps="false"), 1, [8, 9]) == [None, False]
    assert label(store, x.any_within(1, wait="1d", gaps="false"), 1, [6, 7]) == [None, False]


def test_the_nth_release_counts_from_its_own_day(store):
    store.ingest(
        "x", daily((1, 2, 1), (2, 3, 5), (1, 4, 2), (1, 5, None), (2, 6, 6), (1, 7, 3)), frequency="D"
    )
    first_day = [
        feature(store, x.nth_release(n).at(1 - on), [on])[0] for n, on in ((2, 2), (2, 3), (3, 3), (3, 4))
    ]
    assert first_day == [None, 1, None, 2]
    assert label(store, x.nth_release(4).exact(0), 1, [6, 7]) == [None, 3]


def test_opening_stock_is_two_periods_that_have_ended(store):
    store.ingest("x", daily((1, 2, 1), (2, 2, 2), (3, 3, 3)), frequency="D")
    store.ingest("y", daily((2, 2, 2), (3, 2, 3)), frequency="D")
    first = [cells(store.as_of().read({"v": ak.col(name).nth_release(1)})["v"]) for name in "xy"]
    assert first == [[3], [2, 3]]


@pytest.mark.parametrize("frequency", ["D", "irregular"])
@pytest.mark.parametrize("length", [2, 5, 17])
def test_a_window_holds_just_its_periods(store, frequency, length):
    store.ingest("x", daily(*((p, p, 2.0**p) for p in range(1, 45))), frequency=frequency)
    ends = range(length - 1, 41)
    sums = [None, *(2.0 ** (end + 1) - 2.0 ** (end + 1 - length) for end in ends[1:])]
    assert feature(store, x.rolling(length).sum(), ends) == sums
    assert feature(store, x.rolling(length, 2).count(), [1, 2]) == [None, 2]
    assert feature(store, x.lag(length), [length, length + 1]) == [None, 2]
    assert feature(store, x.rolling(length).std(), [30]) == [
        pytest.approx(np.std(2.0 ** np.arange(31 - length, 31), ddof=1))
    ]
    assert label(store, x.within(length).sum(), 3, [2 + length, 3 + length]) == [
        None,
        2.0 ** (length + 4) - 16,
    ]
    assert label(store, (x < 0).any_within(length), 3, [2 + length, 3 + length]) == [None, False]
    assert label(store, x.exact(length), 3, [2 + length, 3 + length]) == [None, 2.0 ** (length + 3)]


def test_a_long_window_sees_a_late_or_revised_period_from_its_own_day(store):
    store.ingest(
        "x", daily(*((p, 24 if p == 15 else p, 1) for p in range(1, 30)), (20, 26, 101)), frequency="D"
    )
    assert feature(store, x.rolling(17, 1).sum(), range(23, 28)) == [16, 17, 17, 117, 117]
    assert feature(store, x.rolling(17, 1).sum().at(1), [9, 10]) == [9, 10]


def test_an_observation_counts_from_its_own_day(store):
    store.ingest("x", daily((1, 1, 1), (2, 6, 2), (3, 3, 3), (4, 4, 4), (3, 8, None)), frequency="irregular")
    assert feature(store, x.lag(2), [5, 6, 7, 8]) == [1, 2, 2, 1]
    frames = [
        store.as_of(day(n)).training_set([day(1)], labels={"y": x.exact(2)}).to_pandas() for n in (5, 6, 8)
    ]
    assert [(f["y"][0], f["y_known_at"][0].day) for f in frames] == [(4, 4), (3, 6), (4, 8)]


def test_a_resampled_period_holds_just_its_parts(store):
    store.ingest("x", monthly([1, 2, 4, 8, 16, 32]))
    quarters = x.resample("Q")
    assert [feature(store, q, [99, 100]) for q in (quarters.sum(), quarters.mean() * 3, quarters.last())] == [
        [None, 7],
        [None, 7],
        [None, 4],
    ]


def test_an_event_counts_from_its_release_until_it_leaves_the_window(store):
    events = daily((10, 10, 1), (10, 11, 10), (10, 12, 30), (20, 20, 100)).assign(id=[1, 2, 2, 3])
    store.ingest("x", events, **LOG)
    store.ingest("x", pd.DataFrame(), released_at=day(1))
    assert feature(store, x.rolling("4d").sum(), [3, 4, *range(9, 15)]) == [None, 0, 0, 1, 11, 31, 31, 0]
    assert [label(store, x.within("3d").sum(), n, [20])[0] for n in (6, 7, 9, 10, 15, 16)] == [
        0,
        31,
        31,
        0,
        0,
        None,
    ]
    assert label(store, x.within("3d").sum(), 15, [19, 20]) == [None, 0]


def test_an_events_edges_are_exact_to_the_microsecond(store):
    noon, tick = pd.Timestamp("2021-02-01T12:00Z"), pd.Timedelta(microseconds=1)
    stated = {"id": [1, 2, 2], "observed_at": noon, "released_at": [noon, noon + 5 * tick, noon + 9 * tick]}
    store.ingest("x", pd.DataFrame(stated).assign(value=[1, 10, 30]), **LOG)
    times = [noon + n * tick for n in (0, 4, 5, 8, 9, 3_600_000_000 - 2, 3_600_000_000)]
    training = store.as_of().training_set(times, {"f": x.rolling("1h").sum()})
    assert cells(training.to_pandas()["f"]) == [1, 1, 11, 11, 31, 31, 0]


def test_a_late_event_moves_a_labels_known_at(store):
    store.ingest("x", daily((10, 10, 1), (11, 13, 2), (11, 15, 4)).assign(id=[1, 2, 3]), late="accept", **LOG)
    frames = [
        store.as_of(day(n)).training_set([day(9)], labels={"y": x.within("2d").sum()}) for n in (14, 15)
    ]
    assert [(f["y"][0], f["y_known_at"][0].day) for f in map(ak.TrainingSet.to_pandas, frames)] == [
        (3, 13),
        (7, 15),
    ]


def test_a_date_ends_at_its_last_microsecond(store):
    stated = pd.DataFrame({"observed_at": "2021-01", "value": [1, 2]})
    store.ingest("x", stated.assign(released_at=["2021-02-01T23:59:59.999999Z", "2021-02-02T00:00:00Z"]))
    assert feature(store, x, [32]) == [1]
    assert cells(store.as_of("2021-02-01T23:59:59.999999Z").read({"v": x.settled("1d")})["v"]) == [1]
    store.ingest("x", pd.DataFrame(), released_at="2021-02-02")
    known = (
        store.as_of().training_set([day(1)], labels={"y": x.settled("2d").exact(0)}).to_pandas()["y_known_at"]
    )
    assert known[0] == pd.Timestamp("2021-02-02T23:59:59.999999Z")


def test_folds_meet_at_the_refit(store):
    store.ingest("x", daily(*((p, p + 1, p) for p in range(1, 20))), frequency="D")
    training = store.as_of().training_set([day(n) for n in range(1, 13)], labels={"y": x.exact(0)})
    folds = training.walk_forward(refits=[day(5), day(9)], window="3d")
    assert [(cells(f.train["y"]), cells(f.test["y"])) for f in folds] == [
        ([2, 3, 4], [5, 6, 7, 8]),
        ([6, 7, 8], [9, 10, 11, 12]),
    ]
    assert [fold.cutoff.day for fold in training.walk_forward(refits="11d")] == [12]


@pytest.mark.parametrize(("hour", "zone"), [(0, "UTC"), (16, "America/New_York")])
def test_monthly_refits_stay_on_month_ends_at_the_same_time_of_day(store, hour, zone):
    store.ingest("x", monthly(range(6)))
    times = (pd.date_range("2021-01-31", periods=6, freq="ME") + pd.Timedelta(hours=hour)).tz_localize(zone)
    folds = store.as_of().training_set(times, labels={"y": x.exact(0)}).walk_forward(refits="1mo")
    assert [fold.cutoff for fold in folds] == list(times[1:])


def test_the_two_passes_of_a_repeated_hour_stay_apart(store):
    store.ingest("x", monthly([1, 2]).assign(released_at=["2021-11-07T05:10Z", "2021-11-07T06:10Z"]))
    times = [
        dt.datetime(2021, 11, 7, 1, 30, tzinfo=ZoneInfo("America/New_York"), fold=fold) for fold in (1, 0)
    ]
    assert cells(store.as_of().training_set(times, {"f": x}).to_pandas()["f"]) == [2, 1]


@pytest.mark.parametrize(
    ("observed", "options", "message"),
    [
        (
            pd.date_range("2021-01", periods=2, freq="MS", tz="Europe/Berlin"),
            {"frequency": "M"},
            "another day",
        ),
        (["2021-01-01T00:00:00+01:00", "2021-07-01T00:00:00+02:00"], {"frequency": "M"}, "another day"),
        (["2021-01-01T00:00:00Z"], {"frequency": "M", "timezone": "America/New_York"}, "another day"),
        (["2021-11-07 01:00"], {"frequency": "h", "timezone": "America/New_York"}, "happens twice"),
        (["2021-01-06 10:00"], {"frequency": "h"}, "has no zone"),
        (["2021-01-06"], {"frequency": "h", "timezone": "UTC"}, "no time of day"),
    ],
)
def test_a_period_that_could_be_released_early_is_refused(store, observed, options, message):
    with pytest.raises(ak.InputError, match=message):
        store.ingest("x", pd.DataFrame({"observed_at": observed, "value": 1}), delay="1h", **options)


def test_a_week_as_a_filter_holds_its_seven_days(store):
    store.ingest("x", daily(*((p, p, p) for p in range(1, 20))), frequency="D")
    week = pd.Period("2021-01-06", "W-SAT")
    assert cells(store.as_of().read("x", start=week, end=week)["value"]) == list(range(3, 10))


def test_a_check_of_values_does_not_reach_past_the_cutoff(store):
    store.ingest("x", daily((10, 10, 1), (20, 20, 0), (30, 30, 777)).assign(id=[1, 2, 3]), **LOG)
    assert label(store, x.any_within("3d"), 9, [29]) == [True]
    with pytest.raises(ak.InputError, match="777"):
        label(store, x.any_within("3d"), 9, [30])


def test_a_forecast_that_the_next_snapshot_withdraws_was_never_an_outcome(store):
    store.ingest("x", daily((1, 2, 0), (5, 2, 1)), frequency="D", snapshot=True)
    store.ingest("x", daily((1, 6, 0)), snapshot=True, shrinks=True)
    assert label(store, x.exact(1).fill_null(-1), 1, [6]) == [None]


def test_events_need_not_happen_in_the_order_of_their_ids(store):
    store.ingest("x", daily((12, 12, 1), (10, 10, 10), (14, 14, 100)).assign(id=[1, 2, 3]), **LOG)
    assert feature(store, x.rolling("2d").sum(), range(10, 15)) == [10, 10, 1, 1, 100]


def test_an_observation_just_outside_a_window_does_not_move_known_at(store):
    store.ingest("x", daily((1, 9, 1), (2, 2, 2), (3, 3, 3)), frequency="irregular")
    frame = store.as_of().training_set([day(3)], labels={"y": x.rolling(2).sum().exact(0)}).to_pandas()
    assert (frame["y"][0], frame["y_known_at"][0].day) == (5, 3)


def test_an_entity_is_known_only_while_it_has_a_recent_value(store):
    store.ingest("x", daily((1, 2, 1), (1, 6, None)), frequency="D")
    times = [day(n) for n in range(2, 8)]
    assert [len(store.as_of().decisions("x", times, max_age=age)) for age in (None, "2d")] == [4, 2]
    store.ingest("forecast", daily((30, 4, 1)), frequency="D")
    assert len(store.as_of().decisions("forecast", times)) == 4
