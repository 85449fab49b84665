"""What an event log takes, and what it refuses."""

import itertools

import pandas as pd
import pytest

import asknown as ak
from asknown._export import export_file
from tests.tables import cells, table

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
