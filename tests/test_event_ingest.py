"""What an event log takes, and what it refuses."""

import itertools

import pandas as pd
import pytest

import asknown as ak
from asknown._export import export_file
from tests.tables import advice, cells, table

LOG = {"frequency": "events", "event_id": "id", "since": "2024-01-01", "reported_within": "5d"}


def count(store, day="2024-03-10", name="log"):
    features = {"n": ak.col(name).rolling("30d").count()}
    return store.as_of().training_set([day], features).to_pandas()["n"].item()


def test_an_event_with_no_value_is_an_event(store):
    flights = table("""
        id,observed_at,released_at,delay
        1,2024-03-01,2024-03-02,12
        2,2024-03-02,2024-03-03,
        2,2024-03-02,2024-03-09,""")
    assert store.ingest("log", flights, **LOG).new == 2
    assert cells(store.as_of().read("log")["delay"]) == [12, None]


def test_ids_whose_differences_overflow_are_read_back_whole(store):
    ids = [-(2**63), 2**63 - 1, -(2**63) + 1, 0, 2**63 - 2]
    events = {"shop": [1, 1, 2, 2, 3], "id": ids, "observed_at": "2024-03-01", "released_at": "2024-03-02"}
    store.ingest("log", pd.DataFrame(events), keys="shop", **LOG)
    assert store.as_of().read("log")["id"].tolist() == ids
    assert store.as_of().sql("SELECT id FROM log ORDER BY shop, id")["id"].tolist() == ids


@pytest.mark.parametrize("cancellation", ["1,,2024-03-04,7", "1,2024-03-01,2024-03-04,"])
def test_a_later_statement_cancels_an_event_in_any_order_of_loading(tmp_path, cancellation):
    rows = ["1,2024-03-01,2024-03-02,12", cancellation, "2,2024-03-02,2024-03-03,"]
    for number, order in enumerate(itertools.permutations(rows)):
        store = ak.Store(tmp_path / str(number))
        batches = [table(f"id,observed_at,released_at,delay\n{row}") for row in order]
        for batch in batches:
            store.ingest("log", batch, **LOG)
        assert not any(store.ingest("log", batch).committed for batch in batches)
        assert store.as_of("2024-03-03").read("log")["id"].tolist() == [1, 2]
        assert store.as_of().read("log")["id"].tolist() == [2]


BASKETS = table("""
    basket,product,observed_at,released_at,sales
    1,tea,2024-03-01,2024-03-02,3
    1,jam,2024-03-01,2024-03-02,4
    2,tea,2024-03-05,2024-03-06,3
    3,tea,2024-03-09,2024-03-10,5""")


def test_an_event_id_may_be_several_columns(store, tmp_path):
    store.ingest("log", BASKETS, **LOG | {"event_id": ["basket", "product"]})
    assert count(store) == 4
    read = store.as_of().read("log")
    assert read[["basket", "product"]].values.tolist() == [[1, "jam"], [1, "tea"], [2, "tea"], [3, "tea"]]
    assert not store.ingest("log", BASKETS, event_id=["product", "basket"]).committed

    export_file(store.as_of(), "log", tmp_path / "log.parquet")
    store.ingest("back", tmp_path / "log.parquet")
    pd.testing.assert_frame_equal(store.as_of().read("back"), read)


def test_an_id_that_is_not_unique_is_named_with_one_that_is(store):
    with pytest.raises(ak.ConflictError, match="event id is not unique") as refusal:
        store.ingest("log", BASKETS, **LOG | {"event_id": "basket"})
    assert "on_conflict" not in str(refusal.value)
    assert store.ingest("log", BASKETS, **LOG | advice(refusal, "event_id")).new == 4


def test_rows_that_lose_a_conflict_are_counted_as_overruled(store):
    batch = pd.concat([BASKETS, BASKETS.tail(1)])
    report = store.ingest("log", batch, **LOG | {"event_id": "basket"}, on_conflict="last")
    assert (
        str(report) == "log: 3 new, 0 revised, 0 withdrawn, 0 unchanged, 1 duplicate, 1 overruled (version 1)"
    )


def test_a_row_with_no_time_cancels_its_event_or_is_counted_as_empty(store):
    head = "id,observed_at,released_at,amount\n"
    store.ingest("log", table(head + "1,2024-03-01,2024-03-02,5"), **LOG)
    assert store.ingest("log", table(head + "2,,2024-03-04,7")).remarks == ", 1 empty"
    with pytest.raises(ak.InputError, match="row 1: observed_at is missing, so delay="):
        store.ingest("log", table("id,observed_at,amount\n1,,"), delay="1d")
    assert store.ingest("log", table(head + "1,,2024-03-04,5")).withdrawn == 1


def events(times, delays):
    times = pd.to_datetime(pd.Series(times))
    return pd.DataFrame(
        {"id": range(len(times)), "observed_at": times, "released_at": times + pd.to_timedelta(delays)}
    )


@pytest.mark.parametrize(
    ("batch", "zone", "longest"),
    [
        (events(pd.date_range("2024-03-01", periods=4), ["1D", "30D", "0D", "2D"]), None, "30d"),
        (events(pd.date_range("2024-03-01T10:00Z", periods=4), ["1D", "1441min", "0D", "30h"]), None, "30h"),
        # The clocks go forward in between, so three days on the wall clock are an hour short.
        (
            events(pd.date_range("2024-03-08T10:00Z", periods=4), ["0D", "72h", "0D", "50h"]),
            "America/Chicago",
            "4d",
        ),
    ],
)
def test_late_events_are_refused_until_the_log_allows_for_them(store, batch, zone, longest):
    options = LOG | {"reported_within": "1d", "timezone": zone}
    with pytest.raises(
        ak.InputError, match=f"^2 of these events.*delay is {longest}, in the table, row"
    ) as refusal:
        store.ingest("log", batch, **options)
    assert store.ingest("log", batch, **options | advice(refusal, "reported_within")).new == 4
    assert store.ingest("as_is", batch, **options | advice(refusal, "late")).new == 4
    assert not store.ingest("as_is", batch).committed


def test_corrections_and_opening_stock_are_not_late(store):
    log = table("""
        id,observed_at,released_at,amount
        1,2024-01-05,2024-03-01,5
        2,2024-03-01,2024-03-06,6
        2,2024-03-01,2024-06-01,7
        3,2023-12-31,2024-06-01,8""")
    assert store.ingest("log", log, **LOG).new == 3
    assert (
        store.ingest("log", table("id,observed_at,released_at,amount\n1,2024-01-05,2024-07-01,9")).revised
        == 1
    )


@pytest.mark.filterwarnings("ignore:Null in every row")
def test_a_later_ingest_may_raise_reported_within_and_labels_then_wait(store):
    def label(view):
        labels = {"y": ak.col("log").any_within("10d")}
        return cells(view.training_set(["2024-03-01"], labels=labels).to_pandas()["y"])

    store.ingest("log", events(["2024-03-01", "2024-03-20"], ["0D", "0D"]), **LOG)
    before, late = store.as_of(), events(["2024-03-05"], ["30D"]).assign(id=9)
    with pytest.raises(ak.InputError, match="longest delay is 30d") as refusal:
        store.ingest("log", late)
    store.ingest("log", late, **advice(refusal, "reported_within"))
    assert (label(before), label(store.as_of("2024-03-25"))) == ([False], [None])
    with pytest.raises(ak.InputError, match="can only grow"):
        store.ingest("log", late, reported_within="5d")
    assert not store.ingest("log", late, reported_within="720h").committed


@pytest.mark.filterwarnings("ignore:Null in every row")
def test_since_moves_back_only_with_the_history_for_it(store):
    recent = events(["2024-01-02", "2024-01-10"], ["0D", "0D"])
    store.ingest("log", recent, **LOG)
    assert pd.isna(count(store, "2024-01-10"))
    with pytest.raises(ak.InputError, match="no event before 2024-01-01"):
        store.ingest("log", recent, since="2023-12-01")
    with pytest.raises(ak.InputError, match="can only move back"):
        store.ingest("log", recent, since="2024-02-01")
    store.ingest("log", events(["2023-12-20"], ["1D"]).assign(id=9), since="2023-12-01")
    assert count(store, "2024-01-10") == 3
