import datetime as dt
import os

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from asknown._storage import parquet
from tests.tables import cells, days, monthly, table

PANEL = table("""
    loan,observed_at,released_at,balance,grade
    a,2021-01,2021-02-10,10,A
    a,2021-02,2021-03-10,9,
    a,2021-02,2021-04-10,8,
    a,2021-03,2021-04-10,7,B
    b,2021-01,2021-02-10,5,C
    c,2021-03,2021-04-10,3,A
""")


@pytest.fixture
def loans(store):
    store.ingest("loans", PANEL, keys="loan")
    return store


def test_filters_pick_entities_columns_and_periods(loans):
    view = loans.as_of()
    assert cells(view.read("loans", keys={"loan": ["c", "b", "z"]})["balance"]) == [5, 3]
    assert cells(view.read("loans", keys="a", columns="grade")["grade"]) == ["A", "B"]
    assert cells(view.read("loans", start="2021-02-15", end="2021Q1")["balance"]) == [8, 7, 3]
    assert cells(view.read("loans", start="2021Q1", end="2021-01-02")["balance"]) == [10, 5]
    assert cells(view.read({"d": ak.col("loans.balance").diff(1)}, keys="a", start="2021-03")["d"]) == [-1]


def test_history_hides_a_successor_that_lies_past_the_cutoff(loans):
    february = {"keys": "a", "start": "2021-02", "end": "2021-02"}
    assert days(loans.as_of().history("loans", **february)["superseded_at"]) == ["2021-04-10", None]
    assert days(loans.as_of("2021-04-09").history("loans", **february)["superseded_at"]) == [None]


def test_a_description_counts_only_what_was_published(loans):
    early, all_of_it = loans.as_of("2021-03-15").describe("loans"), loans.describe("loans")
    assert (early.entities, early.rows, early.vintages) == (2, 3, 2)
    assert (all_of_it.entities, all_of_it.rows, all_of_it.vintages) == (3, 6, 3)
    assert days([early.first_period, early.last_period, early.first_release, early.last_release]) == [
        "2021-01-01",
        "2021-02-01",
        "2021-02-10",
        "2021-03-10",
    ]


def test_decisions_pair_each_time_with_the_entities_known_then(loans):
    view, times = loans.as_of(), ["2021-04-30", "2021-02-09", "2021-02-10"]
    with pytest.warns(ak.AsknownWarning, match="1 of 3 times are left out.*starts on 2021-02-10"):
        assert view.decisions("loans", times)["loan"].tolist() == ["a", "b", "c", "a", "b"]
    recent = view.decisions("loans", times[::2], max_age="1mo")
    assert recent["loan"].tolist() == ["a", "c", "a", "b"]
    assert days(recent["decided_at"]) == ["2021-04-30"] * 2 + ["2021-02-10"] * 2
    assert loans.as_of("2021-04-09").decisions("loans", times[:1])["loan"].tolist() == ["a", "b"]


def test_dates_from_decisions_stay_whole_days_on_an_instant_dataset(store):
    store.ingest("x", monthly([1], key="a").assign(released_at="2021-02-10T15:00Z"), keys="key")
    view = store.as_of()
    training = view.training_set(view.decisions("x", ["2021-02-10"]), {"x": ak.col("x")})
    assert cells(training.to_pandas()["x"]) == [1]


def test_sql_sees_the_cutoff_and_takes_parameters(loans):
    query = "SELECT sum(balance)::INT AS total FROM Loans WHERE loan = ?"
    assert [loans.as_of(day).sql(query, ["a"])["total"][0] for day in ("2021-03-10", None)] == [19, 25]
    with pytest.raises(ak.InputError, match="nothing_here"):
        nothing_here = PANEL  # noqa: F841
        loans.as_of().sql("SELECT * FROM nothing_here")


@pytest.mark.parametrize(
    ("spec", "cutoff", "seen"),
    [
        ({}, "2021-02-10", True),
        ({}, pd.Timestamp("2021-02-10"), True),
        ({}, pd.Period("2021-02"), True),
        ({}, "2021-02-11T11:59:59.999999Z", False),
        ({}, "2021-02-11T12:00Z", True),
        ({"timezone": "Asia/Tokyo"}, "2021-02-10T14:59:59Z", False),
        ({"timezone": "Asia/Tokyo"}, "2021-02-10T15:00Z", True),
        (
            {"timezone": "America/New_York", "release_time": "08:30"},
            "2021-02-10T08:29:59.9999999-05:00",
            False,
        ),
        ({"timezone": "America/New_York", "release_time": "08:30"}, "2021-02-10T13:30Z", True),
        ({"dated_by": "instant", "timezone": "Asia/Tokyo"}, dt.date(2021, 2, 10), True),
        ({"dated_by": "instant", "timezone": "Asia/Tokyo"}, "2021-02-10 23:59:59", False),
        ({"dated_by": "instant", "timezone": "Asia/Tokyo"}, "9999-12-31", True),
    ],
)
def test_a_days_release_is_out_by_the_datasets_own_clock(store, spec, cutoff, seen):
    store.ingest(
        "x", table("observed_at,released_at,value\n2020-12,2021-01-10,1\n2021-01,2021-02-10,2"), **spec
    )
    assert len(store.as_of(cutoff).read("x")) == 1 + seen


def test_an_hour_that_happens_twice_is_late_as_a_release_and_early_as_a_cutoff(store):
    store.ingest("x", monthly([1]).assign(released_at="2021-02-01 01:30"), timezone="America/New_York")
    store.ingest("x", monthly([2]).assign(released_at="2021-11-07 01:30"))
    reads = [store.as_of(time).read("x")["value"][0] for time in ("2021-11-07 01:45", "2021-11-07T06:30Z")]
    assert reads == [1, 2]


def test_zoneless_times_are_refused_where_they_could_mean_two_things(store):
    store.ingest("days", monthly([1]))
    store.ingest("instants", monthly([1]).assign(released_at="2021-02-10T15:00Z"))
    with pytest.raises(ak.InputError, match="time of day but no zone"):
        store.as_of("2021-03-01 09:00").read("days")
    with pytest.raises(ak.InputError, match="declares none"):
        store.as_of(pd.Timestamp("2021-03-01")).read("instants")
    with pytest.raises(ak.InputError, match="end of a day for 'days' and an instant for 'instants'"):
        store.as_of().training_set([pd.Timestamp("2021-03-01")], {"x": ak.col("days") + ak.col("instants")})
    with pytest.raises(ak.InputError, match=r"Decision 2.*one way"):
        store.as_of().training_set([dt.date(2021, 3, 1), dt.datetime(2021, 3, 1, 9)], {"x": ak.col("days")})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda view: view.read("loan"), "no dataset 'loan'.*Did you mean 'loans'"),
        (lambda view: view.read("loans", columns="zz"), "no column 'zz'.*'balance', 'grade'"),
        (lambda view: view.read("loans", keys={"loan": 1}), "is text, so 1 would never match"),
        (lambda view: view.read("loans", keys={"id": "a"}), "no key 'id'"),
        (lambda view: view.read("loans", start="soon"), "start: 'soon'"),
        (lambda view: view.read({"x": ak.col("loans.balance").exact(1)}), "needs a decision"),
        (lambda view: view.read(ak.col("loans.balance")), "not a dataset's name.*name: expression"),
        (
            lambda view: view.decisions({"x": ak.col("loans.balance")}, ["2021-05-01"]),
            "Give the name as text",
        ),
        (lambda view: view.decisions("loans", ["2021-05-01"], keys="lone"), "Did you mean 'loan'"),
        (lambda view: view.read("loans", start="2021-03", end="2021-02"), "lies after end"),
        (lambda view: view.read({"x": ak.col("loans.balance")}, start="2022", end="2021"), "lies after end"),
    ],
)
def test_a_bad_question_gets_the_value_and_the_fix(loans, ask, message):
    with pytest.raises(ak.InputError, match=message):
        ask(loans.as_of())


@pytest.fixture
def groups_read(tmp_path, monkeypatch):
    """A dataset of 40 row groups that counts as large, and the groups that are then read."""
    monkeypatch.setattr(parquet, "GROUP_ROWS", 100)
    store = ak.Store(tmp_path / "large", memory_limit="1MB")
    months = monthly(np.arange(10.0)).merge(pd.Series(range(400), name="id"), how="cross")
    store.ingest("x", months, keys="id")
    read, original = [], parquet.read_groups
    monkeypatch.setattr(parquet, "read_groups", lambda *given: read.extend(given[3]) or original(*given))
    return store, read


def test_one_entity_is_read_from_its_own_row_group(groups_read):
    store, read = groups_read
    training = store.as_of().training_set({"id": [123], "decided_at": ["2021-06-15"]}, {"x": ak.col("x")})
    assert cells(training.to_pandas()["x"]) == [4]
    assert len(store.as_of().read("x", keys=355)) == 10
    assert read == [12, 35]


def test_a_small_append_reads_only_what_it_could_revise(groups_read):
    store, read = groups_read
    assert store.ingest(
        "x", monthly([1.0], start="2021-11").merge(pd.Series(range(400), name="id"), how="cross")
    ).new
    assert store.ingest("x", monthly([7.0], delay=500, id=123)).revised == 1
    assert read == [12]


@pytest.fixture
def flu(store):
    rows = [
        monthly([1, 2, 3], place="nyc", target="ili"),
        monthly([4], place="boston", target="flu"),
        monthly([5], place="nyc", target="flu"),
        monthly([6], start="2021-06", place="austin", target="flu"),
    ]
    store.ingest("flu", pd.concat(rows), keys=["place", "target"])
    return store.as_of("2021-04-30")


def test_decisions_can_keep_some_of_the_keys(flu):
    times, ili = ["2021-04-30", "2021-02-10", "2021-04-30"], ak.col("flu").where(target="ili")
    pairs = flu.decisions("flu", times, keys=["target"])
    assert list(pairs) == ["decided_at", "target"] and pairs["target"].tolist() == ["flu", "ili"] * 3
    assert days(pairs["decided_at"][::2]) == times
    with pytest.raises(ak.InputError, match=r"view.decisions\('flu', times, keys=\['place'\]"):
        flu.training_set(times, {"x": ili})


def test_a_dataset_names_the_entities_to_score(flu):
    def scored(feature, **options):
        rows = flu.scoring_set("flu", {"x": feature}, **options).to_pandas()
        return rows.drop(columns="decided_at").values.tolist()

    x = ak.col("flu")
    assert scored(x) == [["boston", "flu", 4], ["nyc", "flu", 5], ["nyc", "ili", 3]]
    assert scored(x, max_age="1mo") == [["nyc", "ili", 3]]
    assert scored(x.where(target="flu")) == [["boston", 4], ["nyc", 5]]
    assert scored(x.where(target="ili", place="nyc"), at="2021-03-10") == [[2]]
    for entities in (["nyc"], None):
        with pytest.raises(ak.InputError, match=r"Give a table with those columns, or a dataset's name"):
            flu.scoring_set(entities, {"x": x})
    with pytest.raises(ak.InputError, match="Give its name"):
        flu.scoring_set(["nyc"], {"x": x.where(target="flu")}, max_age="1mo")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"place": "NYC", "target": "flu"}, r"place='NYC' \(did you mean 'nyc'"),
        ({"place": "boston", "target": "ili"}, r"target='ili' among those with place='boston' .*'flu'"),
        ({"place": "austen", "target": "flu"}, r"place='austen' (?!.*austin)"),  # not known by the cutoff
    ],
)
def test_keys_that_match_nothing_are_named(flu, keys, message):
    fixed = {"x": ak.col("flu").where(**keys)}
    for ask in (
        lambda: flu.read("flu", keys=keys),
        lambda: flu.history("flu", keys=keys),
        lambda: flu.read({"x": ak.col("flu")}, keys=keys),
        lambda: flu.read(fixed),
        lambda: flu.scoring_set(None, fixed).to_pandas(),
    ):
        with pytest.warns(ak.AsknownWarning, match=message):
            ask()
    assert flu.read("flu", keys={"place": "nyc"}, start="2022").empty


def test_a_mistyped_path_is_no_store(store):
    for ask in (lambda: store.as_of().read("x"), lambda: store.at("v1")):
        with pytest.raises(ak.InputError, match="no store at"):
            ask()


def test_a_dataset_is_seen_though_its_folders_time_did_not_move(store):
    rows = pd.DataFrame({"observed_at": ["2020-01-01"], "released_at": ["2020-02-05"], "value": [1.0]})
    store.ingest("first", rows, frequency="M")
    assert "second" not in store
    before = os.stat(folder := f"{store.path}/datasets")
    ak.Store(store.path).ingest("second", rows, frequency="M")
    os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert store.as_of().read("second")["value"].tolist() == [1]
