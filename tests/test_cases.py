"""Faults that tools of this kind have had, each with a small input and the right answer."""

import itertools
from datetime import date

import pandas as pd
import pytest

import asknown as ak

x = ak.col("x")


def rows(text):
    """Lines of key, period, release and value."""
    records = [line.split() for line in text.strip().splitlines()]
    frame = pd.DataFrame(records, columns=["key", "observed_at", "released_at", "value"])
    return frame.assign(value=[None if value == "null" else float(value) for value in frame["value"]])


def ingest(store, table, frequency="M", name="x", **options):
    return store.ingest(name, table, keys=["key"], frequency=frequency, **options)


def values(column):
    return [None if pd.isna(value) else value for value in column]


def vintage(store, cutoff):
    frame = store.as_of(cutoff).read("x")
    cells = [(row.key, f"{row.observed_at:%Y-%m}") for row in frame.itertuples()]
    assert len(set(cells)) == len(cells)
    return dict(zip(cells, frame["value"], strict=True))


def features(store, expression, *requests):
    """The expression for each (key, decision time)."""
    decisions = pd.DataFrame(requests, columns=["key", "decided_at"])
    return values(store.as_of().training_set(decisions, features={"f": expression}).to_pandas()["f"])


def monthly(store, states, delay="1d"):
    """Ingest {month of 2021: state}, and return those months' ends."""
    months = [pd.Period(year=2021, month=month, freq="M") for month in states]
    table = pd.DataFrame({"observed_at": [str(month) for month in months], "state": list(states.values())})
    store.ingest("x", table, frequency="M", delay=delay)
    return [month.end_time.date() for month in months]


def labels(view, origins, **expressions):
    frame = view.training_set(origins, labels=expressions).to_pandas()
    return {name: values(frame[name]) for name in expressions}


def test_a_vintage_has_one_row_a_period_not_every_revision(store):
    table = rows("""
        x 2021-01 2021-02-05 10
        x 2021-01 2021-03-05 11
        x 2021-02 2021-03-05 20
        x 2021-01 2021-04-02 12
        x 2021-02 2021-04-02 21
    """)
    ingest(store, table)
    assert vintage(store, "2021-03-04") == {("x", "2021-01"): 10}
    assert vintage(store, "2021-03-05") == {("x", "2021-01"): 11, ("x", "2021-02"): 20}


def test_values_that_a_release_leaves_unchanged_are_still_in_it(store):
    table = rows("""
        proj 2020-01-01 2020-12-10 0.5
        proj 2021-01-01 2020-12-10 1.0
        proj 2022-01-01 2020-12-10 1.5
        proj 2020-01-01 2021-03-10 null
        proj 2023-01-01 2021-03-10 2.0
    """)
    ingest(store, table, "Y")
    assert vintage(store, "2021-03-10") == {
        ("proj", "2021-01"): 1.0,
        ("proj", "2022-01"): 1.5,
        ("proj", "2023-01"): 2.0,
    }


def test_a_period_that_has_ended_is_hidden_until_it_is_published(store):
    table = rows("""
        p 2021-01 2021-02-10 100
        p 2021-02 2021-03-10 101
        p 2021-03 2021-04-13 103
        p 2021-01 2021-04-13 99
        p 2021-04 2021-05-12 104
    """)
    ingest(store, table)
    assert features(store, x, ("p", "2021-04-05")) == [101]
    assert features(store, x.at(-3), ("p", "2021-04-05")) == [100]
    assert vintage(store, "2021-04-05") == {("p", "2021-01"): 100, ("p", "2021-02"): 101}


@pytest.fixture
def late_archive(store):
    table = rows("""
        g 2010-01 2015-06-10 1
        g 2010-02 2015-06-10 2
        g 2015-05 2015-06-10 3
        g 2015-06 2015-07-10 4
        g 2015-06 2015-08-10 5
    """)
    ingest(store, table)
    return store


def test_before_the_archive_starts_nothing_is_known_and_the_start_is_named(late_archive):
    with pytest.warns(ak.AsknownWarning, match="2015-06-10"):
        assert vintage(late_archive, "2012-01-01") == {}
    with pytest.warns(ak.AsknownWarning, match="2015-06-10"):
        assert features(late_archive, x, ("g", "2012-01-01")) == [None]


def test_an_archives_opening_stock_is_not_a_first_release(late_archive):
    first = late_archive.as_of().read({"first": x.nth_release(1)})
    assert list(zip(first["observed_at"], first["first"], strict=True)) == [(pd.Timestamp("2015-06-01"), 4)]


def test_a_backfill_does_not_change_a_tagged_answer(store):
    table = rows("""
        a 2021-01 2021-02-01 1
        a 2021-02 2021-03-01 2
        b 2021-01 2021-02-01 5
        a 2021-02 2021-03-10 3
        b 2021-02 2021-03-05 6
    """)
    ingest(store, table[:3])
    store.tag("first_load")
    ingest(store, table[3:])
    requests = ("a", "2021-03-15"), ("b", "2021-03-15")
    assert features(store, x, *requests) == [3, 6]
    assert features(store.at("first_load"), x, *requests) == [2, 5]


def test_duplicate_and_unmatched_requests_keep_their_rows(store):
    ingest(store, rows("a 2021-01 2021-02-01 1 \n a 2021-02 2021-03-01 2"))
    requests = pd.DataFrame(
        {
            "key": ["a", "a", "z", "a", "a"],
            "decided_at": pd.to_datetime(["2021-03-02"] * 3 + ["2021-01-15", "2021-02-15"]),
            "label": [0, 1, 1, 0, 1],
        },
        index=["r1", "r2", "r3", "r4", "r5"],
    )
    frame = store.as_of().training_set(requests, features={"f": x}).to_pandas()
    pd.testing.assert_frame_equal(frame, requests.assign(f=[2, 2, None, None, 1]))


SAME_DAY = """
    a 2021-01 2021-02-01T09:00Z 1
    a 2021-01 2021-02-01T11:00Z 3
    a 2021-01 2021-02-01T10:00Z 2
    a 2021-01 2021-02-01T12:00Z 4
    a 2021-01 2021-02-01T12:00Z 4
"""


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [3, 0, 4, 2, 1]])
def test_releases_of_one_day_are_ranked_by_time_not_by_row(store, order):
    ingest(store, rows(SAME_DAY).iloc[order])
    for cutoff, expected in [("2021-02-01T10:30Z", 2), ("2021-02-02", 4)]:
        assert vintage(store, cutoff) == {("a", "2021-01"): expected}
        for count in (1, 200):
            assert features(store, x, *[("a", cutoff)] * count) == [expected] * count


def test_two_values_for_one_release_are_refused_not_chosen_between(store):
    ingest(store, rows(SAME_DAY)[:1])
    with pytest.raises(ak.AsknownError, match="on_conflict"):
        ingest(store, rows(SAME_DAY).assign(value=[1.0, 3.0, 2.0, 4.0, 5.0]))
    assert vintage(store, None) == {("a", "2021-01"): 1}


def test_an_age_limit_runs_from_the_period_and_a_revision_does_not_refresh_it(store):
    table = rows("""
        a 2021-01-01 2021-01-01 1
        a 2021-01-02 2021-01-02 2
        a 2021-01-03 2021-01-03 3
        a 2021-01-03 2021-01-19 3.5
        a 2021-01-25 2021-01-25 4
    """)
    ingest(store, table, "D")
    requests = [("a", day) for day in ("2021-01-02", "2021-01-10", "2021-01-11", "2021-01-20")]
    assert features(store, x, *requests) == [2, 3, 3, 3.5]
    assert features(store, x.latest(max_age="7d"), *requests) == [2, 3, None, None]


@pytest.mark.parametrize("compacted", [False, True])
def test_a_withdrawn_value_is_not_replaced_by_the_older_one(store, compacted):
    table = rows("""
        x 2021-01 2021-02-01 8
        x 2021-01 2021-03-01 null
        x 2021-01 2021-04-01 8
        y 2021-01 2021-02-01 1
        y 2021-01 2021-03-10 2
    """)
    ingest(store, table[::2])
    ingest(store, table[1::2])
    if compacted:
        store.compact("x")
    assert vintage(store, "2021-03-15") == {("y", "2021-01"): 2}
    assert vintage(store, "2021-04-01") == {("x", "2021-01"): 8, ("y", "2021-01"): 2}
    requests = [("x", "2021-03-15"), ("y", "2021-03-15"), ("x", "2021-04-01")]
    for count in (1, 200):
        assert features(store, x, *requests * count) == [None, 2, 8] * count
    wide = store.as_of("2021-03-15").read({key: x.where(key=key) for key in "xy"})
    assert (values(wide["x"]), values(wide["y"])) == ([None], [2])


def test_a_null_in_one_column_of_a_wide_row_withdraws_only_that_cell(store):
    releases = ["2021-02-01", "2021-03-01", "2021-03-10", "2021-04-01"]
    table = {"observed_at": "2021-01", "released_at": releases, "x": [8, None, None, 8], "y": [1, 1, 2, 2]}
    store.ingest("wide", pd.DataFrame(table), frequency="M")
    both = {column: ak.col(f"wide.{column}") for column in "xy"}
    frame = store.as_of().training_set(["2021-03-15", "2021-04-01"], features=both).to_pandas()
    assert (values(frame["x"]), values(frame["y"])) == ([None, 8], [2, 2])


UNSORTED = """
    a 2021-03 2021-04-01 3
    b 2021-02 2021-03-01 20
    a 2021-01 2021-02-01 1
    b 2021-01 2021-02-01 10
    a 2021-02 2021-03-01 2
"""


def test_unsorted_input_gives_the_same_matches(store):
    for number, order in enumerate(list(itertools.permutations(range(5)))[::13]):
        ingest(store, rows(UNSORTED).iloc[list(order)], name=f"x{number}")
        assert features(store, ak.col(f"x{number}"), ("a", "2021-03-15"), ("b", "2021-02-15")) == [2, 10]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_decisions_may_come_in_any_time_unit(store, unit):
    ingest(store, rows(UNSORTED))
    times = pd.to_datetime(["2021-03-15", "2021-02-15"]).as_unit(unit)
    decisions = pd.DataFrame({"key": ["a", "b"], "decided_at": times})
    assert list(store.as_of().training_set(decisions, features={"f": x}).to_pandas()["f"]) == [2, 10]
    assert vintage(store, times[1]) == {("a", "2021-01"): 1, ("b", "2021-01"): 10}


@pytest.mark.parametrize("cutoff_ns", [0, 300, 599])
def test_a_release_400_nanoseconds_after_the_cutoff_stays_hidden(store, cutoff_ns):
    noon = pd.Timestamp("2021-02-01T12:00Z")
    cutoff = noon + pd.Timedelta(cutoff_ns, "ns")
    table = rows("a 2021-01 - 1 \n a 2021-01 - 2")
    ingest(store, table.assign(released_at=[noon, cutoff + pd.Timedelta(400, "ns")]))
    assert vintage(store, cutoff) == {("a", "2021-01"): 1}
    assert features(store, x, ("a", cutoff), ("a", noon + pd.Timedelta(1, "us"))) == [1, 2]


def test_an_origins_own_event_is_not_its_future(store):
    origins = monthly(store, {1: 0, 2: 1, 3: 0, 4: 0, 5: 1, 6: 0})
    assert labels(store.as_of(), origins, exact=x.exact(2), soon=x.any_within(2)) == {
        "exact": [0, 0, 1, 0, None, None],
        "soon": [True, False, True, True, None, None],
    }


def test_horizons_count_periods_across_a_gap_and_do_not_trim_each_other(store):
    origins = monthly(store, {1: 0, 2: 0, 4: 1, 5: 0, 6: 0})
    assert labels(store.as_of(), origins, one=x.exact(1), two=x.exact(2), soon=x.any_within(2)) == {
        "one": [0, None, 0, 0, None],
        "two": [None, 1, 0, None, None],
        "soon": [None, True, False, None, None],
    }


def test_a_window_waits_for_all_its_periods_even_when_it_holds_a_true(store):
    origins = monthly(store, dict(enumerate([0, 0, 1, 0, 0, 1, 1, 0], start=1)))
    assert labels(store.as_of(), origins, exact=x.exact(3), soon=x.any_within(3)) == {
        "exact": [0, 0, 1, 1, 0, None, None, None],
        "soon": [True, True, True, True, True, None, None, None],
    }


@pytest.mark.parametrize(("horizon", "last_usable"), [(3, 5), (1, 7)])
def test_labels_published_late_move_the_last_usable_origin_back(store, horizon, last_usable):
    origins = monthly(store, dict(enumerate([0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0], start=1)), delay="2mo")
    view = store.as_of(date(2021, 10, 31))
    for found in labels(view, origins, exact=x.exact(horizon), soon=x.any_within(horizon)).values():
        assert [label is not None for label in found] == [month <= last_usable for month in range(1, 13)]


@pytest.mark.parametrize(
    ("decision", "window", "inside", "outside"),
    [
        ("2021-02-27", "1mo", "2021-03-27 23:30", "2021-03-28 00:30"),  # the day ends on the 28th in UTC
        ("2021-03-13", "1d", "2021-03-14 23:30", "2021-03-15 00:30"),  # a day of 23 hours
    ],
)
def test_days_and_months_are_counted_on_the_datasets_own_clock(store, decision, window, inside, outside):
    zone = "America/New_York"
    log = pd.DataFrame({"id": ["a", "b"], "observed_at": pd.DatetimeIndex([inside, outside], tz=zone)})
    complete = {"since": "2021-01-01", "reported_within": "1d", "released_at": "2021-06-01T00:00Z"}
    store.ingest("x", log, frequency="events", event_id="id", timezone=zone, **complete)
    assert labels(store.as_of(), [decision], events=x.within(window).count()) == {"events": [1]}


@pytest.mark.parametrize("snapshot_first", [False, True])
def test_a_row_that_a_snapshot_of_the_same_release_lacks_is_a_conflict_in_either_order(store, snapshot_first):
    loads = [(rows("a 2021-01 2021-03-01 1"), False), (rows("a 2021-02 2021-03-01 2"), "entity")]
    (first, first_whole), (second, second_whole) = loads[::-1] if snapshot_first else loads
    ingest(store, first, snapshot=first_whole)
    before = vintage(store, None)
    with pytest.raises(ak.AsknownError, match="on_conflict"):
        ingest(store, second, snapshot=second_whole)
    assert vintage(store, None) == before
