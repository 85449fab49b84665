import datetime as dt
import shutil
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import asknown as ak
from tests.tables import cells, days, files, monthly, table

HEAD = "observed_at,released_at,value\n"


def test_the_report_counts_what_each_row_did(store):
    store.ingest("x", monthly([1.0, 2, 3]))
    report = store.ingest(
        "x",
        table(HEAD + "2021-01,2021-05-10,1\n2021-02,2021-05-10,9\n2021-03,2021-05-10,\n2021-04,2021-05-10,4"),
    )
    assert (report.new, report.revised, report.withdrawn, report.unchanged) == (1, 1, 1, 1)
    assert str(report) == "x: 1 new, 1 revised, 1 withdrawn, 1 unchanged (version 2)"


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, lambda frame: frame])
def test_tables_of_each_library_are_the_same_batch(store, convert):
    store.ingest("x", monthly([1.0, np.nan, 3], key="a"), keys="key")
    assert not store.ingest("x", convert(monthly([1.0, np.nan, 3], key="a"))).committed


def test_a_dry_run_reports_and_writes_nothing(store):
    assert store.ingest("x", monthly([1, 2]), dry_run=True).new == 2
    assert "x" not in store and not files(store)


ROW = table(HEAD + "2021-04,2021-05-10,4")
BAD_BATCHES = {
    "no release time": (ROW.drop(columns="released_at"), {}, "does not say when.*released_at=.*delay="),
    "two release times": (ROW, {"released_at": "2021-06-01"}, "release times of its own"),
    "conflict": (
        table(HEAD + "2021-01,2021-02-10,7"),
        {},
        r"2021-01-01.*value=1.0.*the store.*value=7.*row 1.*'last'",
    ),
    "conflict inside": (pd.concat([ROW, ROW.assign(value=5)]), {}, r"value=4.*row 1.*value=5.*row 2"),
    "wrong type": (ROW.assign(value="four"), {}, "'value' is text.*four.*float.*convert"),
    "lacks a column": (ROW.rename(columns={"value": "rate"}), {}, "lacks the value columns 'value'.*'rate'"),
    "no period": (ROW.drop(columns="observed_at"), {}, "no observed_at column.*rename="),
    "null period": (ROW.assign(observed_at=None), {}, "row 1, observed_at: the time is missing"),
    "bad period": (ROW.assign(observed_at="2021-13"), {}, "row 1.*2021-13"),
    "coarser period": (ROW.assign(observed_at="2021Q2"), {}, "frequency Q, and the dataset's is M"),
    "another point": (ROW.assign(observed_at="2021-04-15"), {}, "2021-04-15 is not.*frequency='M'"),
    "time of day": (ROW.assign(released_at="2021-05-10T08:30Z"), {}, "08:30.*dated by day"),
    "another spec": (ROW, {"frequency": "Q"}, "created with frequency='M'.*cannot change"),
    "new keys": (ROW.assign(key="a"), {"keys": "key"}, r"keys=\(\)"),
    "bad option": (ROW, {"on_conflict": "first"}, "'first' is unknown"),
    "minutes or months": (ROW, {"delay": "1m"}, "'1m' could mean minutes or months"),
    "our own name": (ROW.assign(superseded_at=1), {}, "'superseded_at'.*Rename"),
    "our own marker": (ROW.assign(_basis=1), {}, "'_basis'.*Rename"),
    "a clock as a key": (ROW, {"keys": "observed_at"}, "cannot be a key"),
    "nested value": (ROW.assign(more=[[1]]), {}, "'more' holds list"),
}


@pytest.mark.parametrize(("batch", "options", "message"), BAD_BATCHES.values(), ids=BAD_BATCHES)
def test_bad_input_is_refused_by_name_and_changes_nothing(store, batch, options, message):
    store.ingest("x", monthly([1.0, 2, 3]))
    before = files(store)
    with pytest.raises(ak.InputError, match=message):
        store.ingest("x", batch, **options)
    assert files(store) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keys": "id"}, "no key column 'id'"),
        ({"keys": "key", "snapshot": True}, "'entity'.*'dataset'"),
        ({"timezone": "Mars/Olympus"}, "Mars/Olympus"),
        ({"release_time": "08:30"}, "together with timezone="),
        ({"frequency": "ME"}, "'ME' is unknown"),
        ({"frequency": "events"}, "(?s)event_id=.*since=.*reported_within="),
    ],
)
def test_a_bad_spec_creates_nothing(store, options, message):
    with pytest.raises(ak.InputError, match=message):
        store.ingest("x", monthly([1, 2], key="a"), **options)
    assert not files(store)


@pytest.mark.parametrize(
    ("periods", "frequency"),
    [
        (["2020", "2022"], "Y"),
        (["2020:Q4"], "Q"),
        (["2020-01-01", "2021-01-01"], "Y"),
        (["2020-03-31", "2020-06-30", "2021-03-31"], "Q"),
        (["2020-03-01", "2020-06-01", "2020-09-01"], "Q"),
        (["2020-01-31", "2020-02-29"], "M"),
        (["2020-01-04", "2020-01-11"], "W-SAT"),
        (["2020-01-03", "2020-01-04", "2020-01-05"], "D"),
        (["2020-01-03T00:00Z", "2020-01-03T01:00Z"], "h"),
        (["2020-01-01"], None),
        (["2020-01-01", "2020-03-01"], None),
        (["2020-01-02", "2020-01-03", "2020-01-06"], None),
    ],
)
def test_a_frequency_is_inferred_only_beyond_doubt(store, periods, frequency):
    batch = pd.DataFrame({"observed_at": periods, "value": 1})
    if frequency is None:
        with pytest.raises(ak.InputError, match="do not settle the frequency"):
            store.ingest("x", batch, released_at="2023-01-01")
    else:
        store.ingest("x", batch, released_at="2023-01-01")
        assert store.describe("x").spec.frequency == frequency


def test_a_stray_date_in_a_long_batch_is_named_by_its_row(store):
    store.ingest(
        "x", pd.DataFrame({"k": 0, "observed_at": ["2020-01-01", "2020-02-01"], "v": 1}), keys="k", delay="1d"
    )
    batch = pd.DataFrame({"k": range(20_000), "observed_at": dt.date(2020, 3, 1), "v": 1})
    for row, day in ((12_345, dt.date(2020, 3, 9)), (17, dt.date(2020, 2, 9))):
        batch.loc[row, "observed_at"] = day
        with pytest.raises(ak.InputError, match=f"row {row + 1}, observed_at: {day}"):
            store.ingest("x", batch, delay="1d")


def test_a_delay_counts_from_the_last_day_and_is_recorded(store):
    store.ingest("x", monthly([1, 2]).drop(columns="released_at"), delay="1d")
    store.ingest("y", monthly([1, 2]).drop(columns="released_at"), delay="1mo")
    assert days(store.as_of().history("x")["released_at"]) == ["2021-02-01", "2021-03-01"]
    assert days(store.as_of().history("y")["released_at"]) == ["2021-02-28", "2021-03-31"]
    assert "released 1d after it ends" in repr(store.describe())
    assert "released 1d after" in store.as_of().training_set(["2021-03-01"], {"x": ak.col("x")}).explain()


@pytest.mark.parametrize("on_conflict", ["refuse", "last"])
@pytest.mark.parametrize("first", [{"delay": "1d"}, {"delay": "20d"}, {"released_at": "2021-06-01"}])
def test_a_delay_never_back_dates_a_revision(store, on_conflict, first):
    store.ingest("x", monthly([1, 2]).drop(columns="released_at"), **first)
    with pytest.raises(ak.ConflictError, match=r"2021-02-01.*released_at="):
        store.ingest("x", monthly([1, 5]).drop(columns="released_at"), delay="1d", on_conflict=on_conflict)


def test_a_blank_that_is_filled_later_is_no_revision_under_a_delay(store):
    store.ingest("x", monthly([1, None]).drop(columns="released_at"), delay="1d")
    assert store.ingest("x", monthly([1, 2]).drop(columns="released_at"), delay="1d").new == 1


def test_the_last_value_wins_by_choice_and_tags_keep_the_old(store):
    store.ingest("x", monthly([1, 2]))
    store.tag("Before")
    store.ingest("x", pd.concat([monthly([7]), monthly([8])]), on_conflict="last")
    assert cells(store.as_of().read("x")["value"]) == [8, 2]
    assert cells(store.at("before").as_of().read("X")["value"]) == [1, 2]
    with pytest.raises(ak.InputError, match="never moves"):
        store.tag("BEFORE")
    with pytest.raises(ak.StoreError, match="read-only"):
        store.at("before").ingest("x", monthly([1]))


def test_a_batch_may_add_a_column_or_widen_integers(store):
    store.ingest("x", monthly([1]))
    store.ingest("x", monthly([2.5], start="2021-02").assign(note="b"))
    frame = store.as_of().read("x")
    assert (cells(frame["value"]), cells(frame["note"])) == ([1.0, 2.5], [None, "b"])
    assert cells(store.as_of().read({"v": ak.col("x")})["v"]) == [1.0, 2.5]


def test_values_come_back_exactly(store):
    values = {"big": [2**62 + 1, None], "price": [Decimal("0.07"), None], "day": [dt.date(1, 1, 1), None]}
    store.ingest("x", pa.table({"observed_at": ["2021-01", "2021-02"], "n": [1, 2], **values}), delay="1d")
    training = store.as_of().training_set(
        ["2021-02-01", "2020-01-01"],
        {**{name: ak.col(f"x.{name}") for name in values}, "odd": ak.col("x.big") == 2**62},
    )
    assert training.to_arrow().drop_columns("decided_at").to_pydict() == {
        **values,
        "price": [0.07, None],
        "odd": [False, None],
    }


def test_an_integer_that_a_float_column_cannot_hold_is_refused(store):
    store.ingest("x", monthly([0.5]))
    with pytest.raises(ak.InputError, match="lose digits"):
        store.ingest("x", monthly([2**62 + 1], start="2021-02"))


def test_widening_never_rounds_stored_integers(store):
    store.ingest("x", monthly([2**62 + 1]))
    with pytest.raises(ak.InputError, match="lose digits"):
        store.ingest("x", monthly([0.5], start="2021-02"))


def test_snapshots_store_only_their_changes(store):
    for day in range(1, 21):
        store.ingest(
            "x",
            monthly([1, 2, day]).drop(columns="released_at"),
            released_at=f"2022-01-{day:02}",
            snapshot=True,
        )
    described = store.describe("x")
    assert (described.rows, described.vintages) == (22, 20)


def test_many_small_commits_are_merged_as_they_go(store):
    for month in pd.period_range("2001-01", periods=40, freq="M"):
        store.ingest("x", monthly([month.ordinal], start=month))
    assert store.log("x")["files"].max() < 8
    assert cells(store.as_of().read("x")["value"]) == list(range(372, 412))


def test_a_store_that_was_deleted_and_made_again_is_not_answered_from_memory(store):
    store.ingest("x", monthly([1]))
    assert cells(store.as_of().read("x")["value"]) == [1]
    shutil.rmtree(store.path)
    ak.Store(store.path).ingest("x", monthly([22, 3]))
    assert cells(store.as_of().read("x")["value"]) == [22, 3]


def test_nulls_and_empty_batches_settle_no_type(store):
    store.ingest("x", monthly([1]).assign(note=None))
    store.ingest("x", monthly([2], start="2021-02").assign(note="b"))
    assert cells(store.as_of().read("x")["note"]) == [None, "b"]

    options = {"frequency": "events", "event_id": "id", "since": "2021-01-01", "reported_within": "1d"}
    store.ingest("log", pd.DataFrame(columns=["id", "observed_at"]), released_at="2021-01-05", **options)
    store.ingest(
        "log",
        pd.DataFrame({"id": [7], "observed_at": ["2021-01-06T10:00Z"], "n": 3}),
        released_at="2021-01-07",
    )
    assert store.as_of().read("log").iloc[0].tolist() == [7, pd.Timestamp("2021-01-06T10:00Z"), 3]
