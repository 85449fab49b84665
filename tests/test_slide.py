"""A user's function on one vintage after another, and what changed between two."""

from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import asknown as ak
from asknown._query.fetch import held, loading
from tests.tables import cells, days, monthly, table

TIMES = pd.date_range("2021-02-28", "2022-03-31", freq="ME")


def releases(seed=0):
    """Two entities' months, revised twice and sometimes withdrawn. The column `late` begins in 2022."""
    random = np.random.default_rng(seed)
    rows = pd.concat(
        monthly(random.choice([1.5, 2, 3, 4, np.nan], 14), delay=delay, id=key)
        for key in "ab"
        for delay in (10, 50, 120)
    )
    late = np.where(rows["released_at"] >= "2022-01-01", random.normal(size=len(rows)), np.nan)
    return rows.assign(late=late, count=pd.array(random.choice([1, 2, None], len(rows)), "Int64"))


@pytest.fixture
def view(store):
    store.ingest("x", releases(), keys="id")
    return store.as_of()


def demeaned(view):
    rows = view.read("x")
    return rows.assign(value=rows["value"] - rows["value"].mean())


def reversed_(view):
    rows = view.read("x")
    return rows.assign(value=rows["value"].to_numpy()[::-1])


def scribbling(view):
    rows = view.read("x")
    total = rows["value"].sum()
    rows.loc[:, "value"] = 99.0
    return total


LEAKS = {
    "demeaned": demeaned,
    "reversed": reversed_,
    "scribbling": scribbling,
    "later time": lambda view: view.slide(lambda v: v.read("x")["value"].sum(), ["2030-01-01"])["value"],
    "later decision": lambda view: view.scoring_set("x", {"v": ak.col("x.value")}, at="2021-02-28").x(),
    "label": lambda view: view.training_set(
        {"decided_at": ["2021-06-30"], "id": ["a"]}, labels={"y": ak.col("x.value").exact(0)}
    ).to_pandas()["y"],
    "datasets": lambda view: {"names": " ".join(view.describe()), "has": "other" in view},
    "tables": lambda view: len(view.sql("SHOW TABLES")),
    "columns": lambda view: " ".join(
        [*view.read("x"), *view.history("x"), *view.describe("x").columns, *view.sql("FROM x")]
    ),
    "history": lambda view: view.history("x"),
    "changes": lambda view: view.changes("x", since="2021-03-15"),
}


@pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")
@pytest.mark.parametrize("function", LEAKS.values(), ids=LEAKS)
def test_nothing_released_later_changes_what_a_function_gives(store, function):
    rows, early = releases(), TIMES[:8]
    is_early = rows["released_at"] <= early[-1]
    store.ingest("x", rows[is_early].drop(columns="late"), keys="id")
    before = store.as_of().slide(function, early)
    store.ingest("x", rows[~is_early])
    store.ingest("other", monthly([1, 2, 3], "2022-01"))
    after = store.as_of().slide(function, TIMES)
    assert len(before)
    assert_frame_equal(
        after[after["decided_at"] <= early[-1]].dropna(axis=1, how="all"), before.dropna(axis=1, how="all")
    )


def test_the_results_are_those_of_a_loop_in_the_order_asked(store, view):
    times, seen = [TIMES[-1], TIMES[-2], TIMES[-1]], []
    found = view.slide(lambda view: seen.append(view.cutoff) or demeaned(view), times)
    loop = pd.concat({time: demeaned(store.as_of(time)) for time in times[:2]}, names=["decided_at"])
    assert_frame_equal(
        found,
        loop.loc[times[:2]]
        .pipe(lambda d: pd.concat([d, d.loc[times[:1]]]))
        .reset_index(0)
        .reset_index(drop=True),
    )
    assert len(seen) == 2


def test_a_time_past_the_cutoff_sees_the_cutoff(store, view):
    found = store.as_of("2021-05-15").slide(lambda v: v.cutoff, ["2021-04-30", "2021-05-16", "2030-01-01"])
    assert found["value"].tolist() == ["2021-04-30", "2021-05-15", "2021-05-15"]


def test_a_date_and_an_instant_both_limit_each_dataset(store):
    for name, zone in {"east": "Asia/Tokyo", "west": "America/Los_Angeles"}.items():
        times = pd.date_range("2021-03-01", periods=96, freq="h", tz="UTC")
        rows = pd.DataFrame({"observed_at": "2021-01", "released_at": times, "value": range(96)})
        store.ingest(name, rows, timezone=zone)

    def newest(view):
        return {name: view.read(name)["value"].item() for name in ("east", "west")}

    limits = ["2021-03-02", "2021-03-02T22:00:00Z"]
    expected = pd.DataFrame([newest(store.as_of(limit)) for limit in limits]).min().tolist()
    for cutoff, time in (limits, limits[::-1]):
        assert store.as_of(cutoff).slide(newest, [time])[["east", "west"]].iloc[0].tolist() == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (None, {}),
        (3, {"value": [3]}),
        ({"a": 1, "b": "x"}, {"a": [1], "b": ["x"]}),
        ({"a": [1, 2]}, {"a": [1, 2]}),
        (pd.Series({"a": 1, "b": 2}), {"a": [1], "b": [2]}),
        (pd.Series([5], pd.Index(["k"], name="id"), name="v"), {"id": ["k"], "v": [5]}),
        (pd.DataFrame({"v": [5]}, [7]), {"v": [5]}),
    ],
)
def test_what_a_function_may_return(view, result, expected):
    assert view.slide(lambda _: result, TIMES[:1]).drop(columns="decided_at").to_dict("list") == expected


def test_a_scoring_set_stacks_into_the_training_set(view):
    features = {"v": ak.col("x.value")}
    found = view.slide(lambda view: view.scoring_set("x", features), TIMES[3:])
    assert_frame_equal(found, view.training_set(view.decisions("x", TIMES[3:]), features).to_pandas())
    assert list(view.slide(demeaned, [])) == ["decided_at"]


def test_a_table_that_the_function_reuses_is_copied(view):
    kept = pd.DataFrame({"n": [0]})

    def counting(_):
        kept.loc[0, "n"] += 1
        return kept

    assert view.slide(counting, TIMES[:3])["n"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda view: 1 / (view.cutoff < "2021-04"), "at 2021-04-30: ZeroDivisionError"),
        (lambda view: [1, 2], "at 2021-03-31: It returned a list"),
        (lambda view: view.audit(None), "one vintage has none"),
        (lambda view: view.read("other"), "'other' had not begun"),
        (lambda view: view.read({"v": ak.col("x.late")}), "no column 'late'"),
        (lambda view: {"decided_at": "2020-01-01"}, "Rename that column"),
        ("text", "takes a function"),
    ],
)
def test_a_failure_names_its_time(store, view, function, words):
    store.ingest("other", monthly([1, 2, 3], "2022-01"))
    with pytest.raises(ak.InputError, match=words):
        store.as_of().slide(function, ["2021-03-31", "2021-04-30"])


def test_a_vintage_in_which_no_column_had_a_value_is_empty(store):
    store.ingest("x", monthly([np.nan, np.nan, 1]))
    found = store.as_of().slide(
        lambda v: len(v.read("x")) + len(v.history("x")) + len(v.sql("FROM x")), TIMES[:3]
    )
    assert found["value"].tolist() == [0, 0, 3]


def test_an_executor_gives_the_same(view):
    expected = view.slide(lambda view: view.read("x").tail(1), TIMES)
    for pool in (ThreadPoolExecutor(2), ProcessPoolExecutor(1, get_context("spawn"))):
        with pool:
            assert_frame_equal(view.slide(lambda v: v.read("x").tail(1), TIMES, executor=pool), expected)


@pytest.mark.parametrize("frequency", ["M", "irregular", "records"])
@pytest.mark.parametrize(
    "filters",
    [{}, {"columns": ["count", "late"]}, {"columns": "count"}, {"start": "2021-04", "end": "2021-09"}],
)
def test_a_held_history_gives_the_same_vintages(store, monkeypatch, frequency, filters):
    rows = releases().assign(
        flag=lambda rows: rows["count"] > 1, day=lambda rows: rows["released_at"].dt.date
    )
    rows.loc[rows["count"].isna(), "day"] = None
    store.ingest("x", rows, keys="id", frequency=frequency)

    def read():
        return [store.as_of(time).read("x", **filters) for time in TIMES]

    expected, stacked = read(), store.as_of().slide(lambda view: view.read("x"), TIMES)
    monkeypatch.setattr(loading, "is_small", lambda *_: False)
    uses, vintage = [], held.HeldHistory.vintage
    monkeypatch.setattr(held.HeldHistory, "vintage", lambda *given: uses.append(1) or vintage(*given))
    store.as_of().slide(scribbling, TIMES)
    for found, frame in zip(read(), expected, strict=True):
        assert_frame_equal(found, frame)
    assert_frame_equal(store.as_of().slide(lambda view: view.read("x"), TIMES), stacked)
    assert len(uses) == 3 * len(TIMES) - 1


@pytest.mark.parametrize("seed", range(3))
def test_changes_are_the_difference_of_two_reads(store, seed):
    store.ingest("x", releases(seed), keys="id")
    since, cutoff, cell = "2021-08-15", "2022-02-15", ["id", "observed_at"]
    old, new = (
        store.as_of(time).read("x").set_index(cell).astype(float).stack().dropna() for time in (since, cutoff)
    )
    both = pd.DataFrame({"old": old, "new": new}).rename_axis([*cell, "column"])
    both = both[both["old"] != both["new"]].sort_index()
    found = store.as_of(cutoff).changes("x", since=since).set_index([*cell, "column"]).sort_index()
    assert found.index.tolist() == both.index.tolist()
    np.testing.assert_array_equal(found[["old", "new"]], both)
    kinds = np.select([both["old"].isna(), both["new"].isna()], ["new", "withdrawn"], "revised")
    assert found["change"].tolist() == kinds.tolist()
    assert set(kinds) == {"new", "revised", "withdrawn"}


def test_changes_see_nothing_past_the_cutoff_and_take_filters(store, view):
    assert store.as_of("2021-06-30").changes("x", since="2021-12-31").empty
    found = view.changes("x", since="2021-12-31", keys="a", columns="late")
    assert (set(found["id"]), set(found["column"]), set(found["change"])) == ({"a"}, {"late"}, {"new"})


def test_changes_of_events_keep_each_columns_type(store):
    rows = table("""
        column,event,observed_at,released_at,note,paid
        a,1,2021-01-05,2021-01-06,first,True
        a,2,2021-01-05,2021-01-06,gone,
        a,1,2021-01-04,2021-01-08,first,False
        a,2,,2021-01-08,,
    """)
    options = {"frequency": "events", "event_id": "event", "since": "2021-01-01", "reported_within": "9d"}
    store.ingest("log", rows, keys="column", **options)
    found = store.as_of().changes("log", since="2021-01-06")
    assert list(found) == ["column_key", "event", "observed_at", "column", "old", "new", "change"]
    assert found["column"].tolist() == ["observed_at", "paid", "observed_at", "note"]
    assert cells(found["new"]) == [pd.Timestamp("2021-01-04"), False, None, None]
    assert days(found["observed_at"]) == ["2021-01-04"] * 2 + ["2021-01-05"] * 2
