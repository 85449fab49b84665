"""`view.prepare` gives one entity's row of `scoring_set`."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from asknown._storage import parquet
from tests.oracle.bridge import Exam, expressions, load, new_store
from tests.oracle.worlds import FREQUENCIES, World, seeded
from tests.tables import monthly

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

x = ak.col("x")


def scored(view, features, at, **keys):
    entities = pd.DataFrame([keys]) if keys else None
    return view.scoring_set(entities, features, at=at).to_arrow().select(list(features)).to_pylist()[0]


def outcome(ask, *arguments, **keys):
    try:
        return ask(*arguments, **keys)
    except ak.InputError as error:
        return str(error)


@pytest.mark.parametrize("frequency", FREQUENCIES)
@seeded(1)
def test_it_gives_the_values_and_the_refusals_of_scoring_set(frequency, rng):
    world = World(rng, frequency)
    exam = Exam(world, world.cutoff(), decisions=6, features=8, labels=0)
    features = expressions(exam.features)
    with new_store() as store:
        load(store, world.datasets)
        view = store.as_of(exam.cutoff)
        prepared = view.prepare(features)
        for at, keys in [*exam.decisions, (None, exam.decisions[0][1])]:
            assert outcome(prepared.get, at, **keys) == outcome(scored, view, features, at, **keys)


@pytest.fixture
def shops(store, monkeypatch):
    """Ten row groups. Each shop's value in month m, counted from 0, is 100 times its number plus m."""
    monkeypatch.setattr(parquet, "GROUP_ROWS", 30)
    rows = pd.concat(monthly(100.0 * shop + np.arange(3), shop=shop) for shop in range(0, 200, 2))
    store.ingest("x", rows, keys="shop")
    return store


def test_each_row_group_is_read_once_and_threads_may_share_it(shops, monkeypatch):
    read, original = [], parquet.read_groups
    monkeypatch.setattr(parquet, "read_groups", lambda *given: read.extend(given[3]) or original(*given))
    prepared, numbers = shops.as_of().prepare({"now": x}), range(-1, 202)
    expected = [{"now": 100.0 * shop + 2 if shop in range(0, 200, 2) else None} for shop in numbers]
    assert [prepared.get(shop=shop) for shop in numbers] == expected
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda shop: prepared.get(shop=shop), numbers)) == expected
    assert read == list(range(10))
    assert prepared.get(shop=None) == {"now": None}


def test_values_are_plain_python(shops):
    features = {"x": x, "big": x > 0, "n": x.rolling(2).count(), "on": x.observed_at(), "age": x.age()}
    found = shops.as_of().prepare(features).get(np.datetime64("2022-01-01"), shop=np.int32(2))
    assert list(map(type, found.values())) == [float, bool, int, date, timedelta]


def test_it_never_reads_past_its_view(shops):
    early, now = (shops.as_of(cutoff).prepare({"now": x}) for cutoff in ("2021-02-28", None))
    shops.ingest("x", monthly([7.0], start="2021-04", shop=2))
    assert early.get("2030-01-01", shop=2) == {"now": 200.0}
    assert now.get("2030-01-01", shop=2) == {"now": 202.0}


@pytest.mark.parametrize("at", [None, "2021-03", "2021-03-20", datetime(2021, 3, 20, tzinfo=UTC)])
def test_given_columns_and_stages_work_as_in_scoring_set(shops, at):
    features = {
        "share": ak.given("amount") / x,
        "amount": ak.given("amount"),
        "rival": x.where(shop=ak.given("rival")),
        "rank": x.latest().across("shop").rank(),
        "when": ak.decided_at(),
        "shop": ak.key("shop") > 3,
    }
    view = shops.as_of()
    prepared = view.prepare({f"_{name}": term for name, term in features.items()})
    for amount in (5, 2.5, 7):
        row = {"shop": 4, "rival": 8, "amount": amount}
        expected = scored(view, {f"_{name}": term for name, term in features.items()}, at, **row)
        assert prepared.get(at, **row) == expected
        assert None not in expected.values()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda view: view.prepare({"a": ak.col("x.nothing")}), "nothing"),
        (lambda view: view.prepare({"a": x.exact(1)}).get(shop=2), "looks ahead"),
        (lambda view: view.prepare({"a": x}).get(store=2), "has the key 'shop'"),
        (lambda view: view.prepare({"a": x}).get(shop="2"), "would never match"),
        (lambda view: view.prepare({"a": x}).get(shop=[2, 4]), "scoring_set"),
        (lambda view: view.prepare({"a": x}).get(shop=2, decided_at="2021-02-01"), "as at="),
        (lambda view: view.prepare({"a": x}).get("soon", shop=2), "soon"),
    ],
)
def test_a_slip_is_refused(shops, ask, message):
    with pytest.raises(ak.InputError, match=message):
        ask(shops.as_of())
