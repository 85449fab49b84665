"""A refused call hears of all its faults at once, early, and with words that then work."""

from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import asknown as ak
from asknown._model.batch import Batch, Source
from tests.tables import advice, cells, monthly

PURCHASES = pd.DataFrame(
    {
        "household": [1, 1, 1, 2],
        "store_id": 7,
        "basket_id": [10, 10, 11, 12],
        "product_id": [5, 6, 5, 5],
        "cents": [100, 200, 300, 400],
        "bought": pd.to_datetime(
            ["2024-03-02 09:30", "2024-03-02 09:30", "2024-03-01 17:00", "2024-03-05 08:00"]
        ),
    }
)


def following(refusal, *options):
    return {name: value for option in options for name, value in advice(refusal, option).items()}


@pytest.mark.parametrize("way", ["frame", "csv", "parquet"])
@pytest.mark.parametrize("given", [{}, {"frequency": "events"}])
def test_a_first_event_log_loads_at_the_second_try(store, tmp_path, way, given):
    source = PURCHASES if way == "frame" else tmp_path / f"a.{way}"
    if way != "frame":
        getattr(PURCHASES, f"to_{way}")(source, index=False)
    with pytest.raises(ak.InputError, match="things to settle") as refusal:
        store.ingest("x", source, keys="household", **given)
    options = following(refusal, "rename", "delay", "event_id", "since", "reported_within", "timezone")
    assert (options["event_id"], options["since"]) == (["basket_id", "product_id"], "2024-03-01")
    assert (
        store.ingest("x", source, keys="household", **options, **(given or advice(refusal, "frequency"))).new
        == 4
    )


def test_an_id_that_is_not_unique_is_named_beside_the_other_faults(store):
    options = {"keys": "household", "rename": {"bought": "observed_at"}, "timezone": "UTC", "delay": "1h"}
    with pytest.raises(ak.InputError, match="event id is not unique") as refusal:
        store.ingest("x", PURCHASES, event_id="basket_id", **options)
    options |= following(refusal, "frequency", "event_id", "since", "reported_within")
    assert store.ingest("x", PURCHASES, **options).new == 4


@pytest.mark.parametrize("name", ["vintage_date", "Published On", "AS_OF_DATE", "loaded_at"])
def test_the_likely_columns_of_both_clocks_are_named(store, name):
    frame = monthly([1, 2]).rename(columns={"observed_at": "month", "released_at": name})
    with pytest.raises(ak.InputError, match=r"(?s)2 things.*no observed_at.*when its values") as refusal:
        store.ingest("x", ak.sources.table(frame), rename={"value": "sales"})
    store.ingest("x", ak.sources.table(frame), **advice(refusal, "rename"))
    assert cells(store.as_of("2021-03-09").read("x")["sales"]) == [1]


def test_a_date_is_not_offered_as_the_release_unless_its_name_says_so(store):
    frame = monthly([1, 2]).rename(columns={"released_at": "due"}).assign(version=[2019, 2020])
    with pytest.raises(ak.InputError, match="when its values were published") as refusal:
        store.ingest("x", ak.sources.table(frame))
    assert "If that is" not in str(refusal.value)


def test_bad_arguments_are_reported_together_before_the_source_is_read(store, tmp_path):
    with pytest.raises(ak.InputError, match=r"(?s)4 things.*snapshot=.*late=.*'monthly'.*'Mars'"):
        store.ingest(
            "x", tmp_path / "absent.csv", frequency="monthly", timezone="Mars", late="no", snapshot="all"
        )
    store.ingest("x", monthly([1]))
    with pytest.raises(ak.InputError, match=r"(?s)2 things.*frequency='M'.*timezone=None"):
        store.ingest("x", tmp_path / "absent.csv", frequency="Q", timezone="UTC")


def test_the_first_part_of_a_source_is_enough_to_refuse_it(store):
    read = []

    def parts(request):
        for number in range(3):
            read.append(number)
            yield Batch(pa.Table.from_pandas(monthly([1], shop_id=1, took=pd.Timedelta("1h"))))

    with pytest.raises(ak.InputError, match=r"(?s)no key column 'shop'.*'took' holds duration") as refusal:
        store.ingest("x", Source(parts), keys="shop")
    assert read == [0]
    frame = monthly([1], shop_id=1, took=pd.Timedelta("1h"))
    assert store.ingest("x", frame, keys="shop", **following(refusal, "rename", "drop")).new == 1


def test_every_column_of_another_type_is_named_and_a_long_list_says_that_it_is_cut(store):
    names = [f"c{number}" for number in range(15)]
    store.ingest("x", monthly([1], **dict.fromkeys(names, 1)))
    with pytest.raises(ak.InputError, match=r"(?s)15 things.*'c0' is text.*'c11' is text.*and 3 more"):
        store.ingest("x", monthly([1], **dict.fromkeys(names, "one")))
    with pytest.raises(ak.InputError, match="and 6 more"):
        store.ingest("y", monthly([1], **dict.fromkeys(names, 1)), keys="absent")


def test_a_conflict_names_the_key_that_was_forgotten(store):
    frame = pd.concat([monthly([1, 2], shop="north"), monthly([3, 4], shop="south")])
    with pytest.raises(ak.ConflictError) as refusal:
        store.ingest("x", frame)
    assert store.ingest("x", frame, **advice(refusal, "keys")).new == 4


@pytest.mark.parametrize(
    ("keys", "stored"),
    [
        ([False, True], ["false", "true"]),
        ([UUID(int=1), UUID(int=2)], [str(UUID(int=1)), str(UUID(int=2))]),
        (pd.cut([1, 7], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
    ],
)
def test_other_kinds_of_key_become_text_and_match_the_same_kind_in_decisions(store, keys, stored):
    store.ingest("x", monthly([1, 2]).assign(k=keys, label=keys, observed_at="2021-01"), keys="k")
    assert cells(store.as_of().read("x")["k"]) == stored
    decisions = pd.DataFrame({"k": keys, "decided_at": "2022-01-01"})
    assert cells(store.as_of().training_set(decisions, {"v": ak.col("x.value")}).to_pandas()["v"]) == [1, 2]


@pytest.mark.parametrize("library", [pa.table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)])
def test_text_may_be_held_as_views(store, library):
    columns = {"k": ["a", "b"], "observed_at": ["2021-01"] * 2, "note": ["x", "y"]}
    table = pa.table({name: pa.array(text, pa.string_view()) for name, text in columns.items()})
    store.ingest("x", library(table), keys="k", released_at="2021-02-01")
    assert {name: cells(column) for name, column in store.as_of().read("x")[["k", "note"]].items()} == {
        "k": ["a", "b"],
        "note": ["x", "y"],
    }


@pytest.mark.parametrize("keys", [[False, True], np.array([False, True]), [UUID(int=1), UUID(int=2)]])
def test_a_boolean_or_a_uuid_picks_its_entity(store, keys):
    store.ingest("x", monthly([1, 2]).assign(k=keys, observed_at="2021-01"), keys="k")
    view = store.as_of()
    assert cells(view.read("x", keys={"k": keys[1]})["value"]) == [2]
    assert cells(view.read({"v": ak.col("x").where(k=keys[0])})["v"]) == [1]


def test_bins_are_the_same_text_from_pandas_and_from_arrow(store):
    frame = monthly([1, 2, 3], bin=pd.cut([1, 7, 99], [0, 5, 10]))
    store.ingest("x", frame)
    assert cells(store.as_of().read("x")["bin"]) == ["(0, 5]", "(5, 10]", None]
    assert store.ingest("x", pa.Table.from_pandas(frame)).unchanged == 3


@pytest.mark.parametrize("key", [1234567890123456789.0, pd.array([2.0**24], "Float32")])
def test_a_key_that_lost_digits_as_a_float_is_refused(store, key):
    with pytest.raises(ak.InputError, match="key 'k' holds floats such as"):
        store.ingest("x", monthly([1], k=key), keys="k")


def test_a_lone_surrogate_is_refused_wherever_it_is(store):
    frame, half = monthly([1]), "\ud800"
    for source, options in [
        (frame.assign(note=pd.Series([half], dtype=object)), {}),
        (frame.set_axis(pd.Index(["observed_at", "released_at", half], dtype=object), axis=1), {}),
        (frame, {"rename": {"value": half}}),
        (frame, {"keys": half}),
    ]:
        with pytest.raises(ak.InputError, match=r"\\ud800"):
            store.ingest("x", source, **options)
