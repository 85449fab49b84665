import gc
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import asknown as ak
from asknown._model.batch import Request
from asknown.sources._recognise import as_source
from tests.sources.helpers import changes, series, vintages, write

FRAME = pd.DataFrame(
    {"observed_at": ["2021-01", "2021-02"], "released_at": pd.Timestamp("2021-03-05"), "value": [1.5, 2.5]}
)
DUMP = "shop,period,value\na,2021-01,{}\n"


def test_every_kind_of_table_gives_the_same_values(store):
    polars = pytest.importorskip("polars")
    arrow = pa.Table.from_pandas(FRAME)
    indexed = FRAME.set_index(["observed_at", "released_at"])
    tables = [
        FRAME,
        FRAME.iloc[::-1],
        indexed,
        indexed["value"],
        arrow,
        arrow.to_reader(),
        polars.from_arrow(arrow),
        polars.from_arrow(arrow).lazy(),
    ]
    for number, table in enumerate(tables):
        store.ingest(f"x{number}", table)
        assert series(store, f"x{number}") == {"2021-01-01": 1.5, "2021-02-01": 2.5}


@pytest.mark.parametrize("through_parquet", [False, True])
@pytest.mark.parametrize(
    ("frequency", "shown"),
    [
        ("Y", "2021-01-01"),
        ("Q", "2021-04-01"),
        ("M", "2021-05-01"),
        ("W-FRI", "2021-05-14"),
        ("D", "2021-05-12"),
    ],
)
def test_a_period_says_its_own_frequency(store, tmp_path, frequency, shown, through_parquet):
    table = pd.DataFrame({"value": [1.0]}, pd.PeriodIndex(["2021-05-12"], freq=frequency, name="observed_at"))
    if through_parquet:
        table.to_parquet(table := tmp_path / "a.parquet")
    store.ingest("x", table, released_at="2022-06-01")
    assert (store.describe("x").spec.frequency, series(store, "x")) == (frequency, {shown: 1})


def test_fiscal_quarters_are_not_taken_for_calendar_ones(store):
    table = FRAME.assign(observed_at=pd.period_range("2020Q1", periods=2, freq="Q-MAR"))
    with pytest.raises(ak.AsknownError, match="Q-MAR"):
        store.ingest("x", table)


def test_a_column_of_mixed_types_is_named(store):
    with pytest.raises(ak.AsknownError, match="column value mixes types"):
        store.ingest("x", FRAME.assign(value=[1.5, "n/a"]))


def test_a_table_in_memory_is_not_copied():
    values = np.arange(5.0)
    frame = pd.DataFrame({"observed_at": pd.date_range("2021", periods=5), "value": values}, copy=False)
    (batch,) = as_source(frame).read(Request())
    assert np.shares_memory(batch.table["value"].chunk(0).to_numpy(), values)


def test_a_large_parquet_file_comes_in_parts_that_are_let_go(store, tmp_path):
    periods = pd.period_range("2020-01", periods=10, freq="M").astype(str).tolist()
    frame = pd.DataFrame({"observed_at": periods, "released_at": "2021-03-05", "value": 1.0})
    frame.to_parquet(path := tmp_path / "a.parquet")
    store.ingest("x", path)
    assert len(series(store, "x")) == 10

    before, locators, sizes = pa.total_allocated_bytes(), [], []
    for batch in as_source(path).read(Request(part_bytes=180)):
        locators.append(batch.locate)
        sizes.append(len(batch.table))
    del batch
    gc.collect()
    assert (sizes, locators[2](1)) == ([4, 4, 2], "row 10")
    assert pa.total_allocated_bytes() <= before


def test_rename_applies_whatever_the_case(store, tmp_path):
    path = write(tmp_path / "a.csv", "Month,Published,Sales\n2021-01,2021-02-05,3")
    store.ingest("x", path, rename={"month": "observed_at", "Published": "released_at", "Sales": "value"})
    assert changes(store, "x") == [("2021-01-01", "2021-02-05", 3)]


def test_a_misspelt_rename_is_refused(store):
    with pytest.raises(ak.AsknownError, match=r"rename=.*'valeu'"):
        store.ingest("x", FRAME, rename={"valeu": "sales"})
    assert "x" not in store


def test_a_date_in_a_name_is_a_release_only_where_the_user_says_so(store, tmp_path):
    write(tmp_path / "in/sales_2021-02-05.csv", DUMP.format(1) + "b,2021-01,5")
    write(tmp_path / "in/20210305/sales.csv", DUMP.format(2))
    write(tmp_path / "in/sales 2021-04.csv", DUMP.format(3))
    for litter in ("README.txt", ".DS_Store", "~$sales.xlsx", "_tmp/part.csv", "plot.png"):
        write(tmp_path / "in" / litter, "not data")
    with pytest.raises(ak.AsknownError, match="does not say when"):
        store.ingest("x", tmp_path / "in", keys=["shop"])
    store.ingest("x", ak.sources.dumps(tmp_path / "in"), keys=["shop"])
    store.ingest("parts", ak.sources.dumps(tmp_path / "in", whole=False), keys=["shop"])
    assert vintages(store, "x") == ["2021-02-05", "2021-03-05", "2021-04-30"]
    assert store.as_of("2021-03-05").read("x")["value"].tolist() == [2]
    assert store.as_of("2021-03-05").read("parts")["value"].tolist() == [2, 5]


@pytest.mark.parametrize(
    "name",
    [
        "sales.csv",
        "2021-01-01_to_2021-02-05.csv",
        "sales_01-02-2021.csv",
        "2021-02-05_0001.csv",
        "20210205-000002.csv",
    ],
)
def test_a_dump_whose_name_gives_no_one_date_is_refused(store, tmp_path, name):
    with pytest.raises(ak.AsknownError, match="its name"):
        store.ingest("x", ak.sources.dumps(write(tmp_path / name, DUMP.format(1))), keys=["shop"])


def test_a_path_is_not_a_pattern_where_it_exists(store, tmp_path):
    FRAME.to_parquet(write(tmp_path / "v=7 [old]/a[1].parquet", "").with_name("a[1].parquet"))
    for number, source in enumerate(["v=7 [old]/a[1].parquet", "v=7 [old]", "v=7 [old]/*.parquet"]):
        store.ingest(f"x{number}", tmp_path / source)
        assert list(store.describe(f"x{number}").columns) == ["value"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("none/*.csv", "No data file matches"),
        (42, "A source is"),
        (pa.chunked_array([[1]]), "is no table"),
        ([], "A source is"),
    ],
)
def test_what_is_no_source_is_refused(store, source, message):
    with pytest.raises(ak.AsknownError, match=message):
        store.ingest("x", source)


def test_an_unknown_option_is_refused():
    with pytest.raises(ak.AsknownError, match="keys= is not an option"):
        ak.sources.file("a.csv", keys=["shop"])


def test_importing_the_readers_loads_no_heavy_library():
    code = "import sys, asknown.sources; print({'httpx', 'python_calamine', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_date_among_timestamps_is_not_released_at_midnight(store, dtype):
    releases = pd.Series([pd.Timestamp("2021-03-05T09:00"), pd.Timestamp("2021-03-06").date()], dtype=object)
    with pytest.raises(ak.AsknownError, match="'2021-03-06'"):
        store.ingest("x", FRAME.assign(released_at=releases.astype(dtype)), timezone="UTC")


def test_the_partition_that_dates_a_dump_is_not_its_period(store, tmp_path):
    write(tmp_path / "in/date=2021-02-05/part.csv", DUMP.format(1))
    store.ingest("x", ak.sources.dumps(tmp_path / "in"), keys=["shop"])
    assert changes(store, "x") == [("2021-01-01", "2021-02-05", 1)]


LATE = pd.Timestamp("2021-03-05T09:00:00.000000400")


@pytest.mark.parametrize(
    "releases",
    [
        pd.Series([LATE, LATE], dtype=object),
        pd.Series([LATE.tz_localize("UTC"), LATE.tz_localize("UTC").tz_convert("Asia/Tokyo")], dtype=object),
        pd.Series([LATE.ceil("us").to_pydatetime(), LATE], dtype=object),
        pd.Series([LATE.to_datetime64()] * 2, dtype=object),
        pd.Categorical.from_codes([0, 0], pd.Index([LATE], dtype=object)),
        pd.Categorical([LATE, LATE]),
        [LATE, LATE],
        LATE.isoformat(),
    ],
    ids=["objects", "zones", "datetimes", "numpy", "categories of objects", "categories", "typed", "text"],
)
def test_a_release_finer_than_a_microsecond_rounds_up(store, releases):
    store.ingest("x", FRAME.assign(released_at=releases), timezone="UTC")
    assert set(store.as_of().history("x")["released_at"]) == {pd.Timestamp("2021-03-05T09:00:00.000001Z")}


def test_a_matrixs_release_finer_than_a_microsecond_rounds_up(store):
    store.ingest("x", pd.DataFrame({"period": ["2021-01"], LATE: [1.5]}), timezone="UTC")
    assert set(store.as_of().history("x")["released_at"]) == {pd.Timestamp("2021-03-05T09:00:00.000001Z")}


def test_an_hour_given_as_a_release_is_its_end(store):
    hour = pd.Period("2021-03-05T09", "h")
    store.ingest("column", FRAME.assign(released_at=hour), timezone="UTC")
    store.ingest("argument", FRAME.drop(columns="released_at"), released_at=hour, timezone="UTC")
    for name in ("column", "argument"):
        (release,) = set(store.as_of().history(name)["released_at"])
        assert pd.Timestamp("2021-03-05T09:59:59.999Z") < release <= pd.Timestamp("2021-03-05T10:00Z")
