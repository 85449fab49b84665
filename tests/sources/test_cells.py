"""Files as people save them give what clean ones give, or a refusal that names the cell."""

import datetime as dt
import gzip
import json
from itertools import pairwise

import openpyxl
import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import changes, series, typed_rows, workbook, write

CLEAN = """observed_at,released_at,value
2021-01-01,2021-02-15,1234.5
2021-02-01,2021-03-15,-2.25
2021-03-01,2021-04-15,
2021-04-01,2021-05-15,7
"""
VALUES = {"2021-01-01": 1234.5, "2021-02-01": -2.25, "2021-04-01": 7}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": SEMICOLONS,
    "points between thousands": SEMICOLONS.replace("1234", "1.234"),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "a title": "Sales, by month\nDate,2021-06-01\n\n" + CLEAN,
    "a padded title": "Sales;;\n;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "an empty last column": CLEAN.replace("\n", ",\n"),
    "a row counter": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "stray spaces": CLEAN.replace(",", " , "),
    "headers as words": CLEAN.replace("observed_at,released_at,value", "Observed At,RELEASED_AT,Value"),
    "spaces before quotes": CLEAN.replace(",2021-03-15,-2.25", ', "2021-03-15", "-2.25"'),
    "a dot": CLEAN.replace("15,\n", "15,.\n"),
    "#N/A": CLEAN.replace("15,\n", "15,#N/A\n"),
    "accounting": CLEAN.replace("1234.5", '"$1,234.50"').replace("-2.25", "(2.25)"),
}


def load(store, tmp_path, text, **options):
    path = tmp_path / "data.csv"
    path.write_bytes(text.encode())
    return store.ingest("x", ak.sources.file(path, **options))


def with_values(*cells):
    return "observed_at,released_at,v\n" + "".join(
        f'2021-{n:02},2022-01-01,"{c}"\n' for n, c in enumerate(cells, 1)
    )


@pytest.mark.parametrize("way", SAVED)
def test_a_resaved_file_gives_the_same_values(store, tmp_path, way):
    load(store, tmp_path, SAVED[way])
    assert series(store, "x") == VALUES
    assert series(store, "x", "2021-03-14") == {"2021-01-01": 1234.5}


def test_every_kind_of_file_gives_the_same_values(store, tmp_path):
    frame = pd.read_csv(write(tmp_path / "in/a.csv", CLEAN))
    (tmp_path / "in/a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    frame.to_json(tmp_path / "in/a.jsonl", orient="records", lines=True)
    frame.to_json(tmp_path / "in/a.json", orient="records")
    frame.to_parquet(tmp_path / "in/a.parquet")
    workbook(tmp_path / "in/a.xlsx", Cover=[["Sales"]], Data=[["A title"], [], *typed_rows(CLEAN)])
    for number, path in enumerate(sorted((tmp_path / "in").iterdir())):
        store.ingest(f"x{number}", path)
        assert series(store, f"x{number}") == VALUES, path
    assert number == 5


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d-%b-%Y",
        "%B %d, %Y",
        "%a %d %b %Y",
        "%m/%d/%Y 0:00",
        "%Y-%m-%d 00:00:00",
    ],
)
def test_dates_in_other_spellings(store, tmp_path, spelling):
    frame = pd.read_csv(write(tmp_path / "a.csv", CLEAN), parse_dates=["observed_at", "released_at"])
    load(store, tmp_path, frame.to_csv(index=False, date_format=spelling))
    assert changes(store, "x")[1] == ("2021-02-01", "2021-03-15", -2.25)


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("Feb 2021", "02"),
        ("02/2021", "02"),
        ("2021m2", "02"),
        ("Q2 2021", "04"),
        ("2021 q2", "04"),
        ("2Q2021", "04"),
    ],
)
def test_periods_in_other_spellings(store, tmp_path, name, period):
    load(store, tmp_path, f"period,released_at,value\n{name},2021-08-01 8:30 PM UTC,1")
    assert series(store, "x") == {f"2021-{period}-01": 1}
    assert store.as_of().history("x")["released_at"][0] == pd.Timestamp("2021-08-01T20:30Z")


def test_dates_that_could_be_day_or_month_first_are_refused_with_the_option(store, tmp_path):
    text = "date,released_at,value\n01/01/2020,01/02/2020,1\n01/02/2020,01/03/2020,2\n01/03/2020,01/04/2020,3"
    with pytest.raises(ak.AsknownError, match=r"row 3, column date: '01/02/2020' is ambiguous.*date_format="):
        load(store, tmp_path, text)
    load(store, tmp_path, text, date_format="%d/%m/%Y")
    assert changes(store, "x")[0] == ("2020-01-01", "2020-02-01", 1)


def test_a_format_without_a_day_releases_at_the_months_end(store, tmp_path):
    load(store, tmp_path, "period,released_at,value\nJan-21,Feb-21,1", date_format="%b-%y")
    assert changes(store, "x") == [("2021-01-01", "2021-02-28", 1)]
    with pytest.raises(ak.AsknownError, match="would be in 2059"):
        load(store, tmp_path, "period,released_at,value\nJan-59,Feb-21,1", date_format="%b-%y")


@pytest.mark.parametrize("cell", ["2021-02-30", "1/2/21", "44197", "Total"])
def test_a_bad_date_is_named_with_its_row(store, tmp_path, cell):
    with pytest.raises(ak.AsknownError, match=f"data.csv, row 5, column observed_at: '{cell}' is not a date"):
        load(store, tmp_path, "Title\n\n" + CLEAN.replace("2021-02-01", cell))


@pytest.mark.parametrize(
    "cells", [("1", "n.d.", "3"), ("n.d.", "n.d.", "3"), ("1", "<5"), ("4%", "5%"), ("1.5", "1,5", "2.5")]
)
def test_a_number_column_never_turns_to_text(store, tmp_path, cells):
    with pytest.raises(
        ak.AsknownError, match=r"data.csv, row \d, column v: .* is not a number.*missing=.*types="
    ):
        load(store, tmp_path, with_values(*cells))
    load(store, tmp_path, with_values(*cells), types={"v": "text"})
    load(store, tmp_path, with_values(*cells))
    assert tuple(store.as_of().read("x")["v"]) == cells


def test_more_markers_of_a_missing_value(store, tmp_path):
    load(store, tmp_path, with_values("1", "n.d.", "-999"), missing=["n.d.", "-999"])
    assert series(store, "x", column="v") == {"2021-01-01": 1}


def test_a_mark_that_could_be_decimals_or_thousands_is_refused_with_the_option(store, tmp_path):
    with pytest.raises(ak.AsknownError, match=r"row 2, column v: '1,234' is ambiguous.*decimal="):
        load(store, tmp_path, with_values("1,234", "12"))
    load(store, tmp_path, with_values("1,234", "12"), decimal=".")
    assert store.as_of().read("x")["v"].tolist() == [1234, 12]


def test_decimal_commas_in_one_column_settle_the_points_in_another(store, tmp_path):
    rows = [["period", "released_at", "price", "units"], ["2021-01", "2021-02-01", "2,5", "1.500"]]
    store.ingest("x", workbook(tmp_path / "a.xlsx", a=rows))
    assert store.as_of().read("x").iloc[0, 1:].tolist() == [2.5, 1500]


def test_types_are_evident_and_codes_stay_text(store, tmp_path):
    text = """id,period,released_at,n,big,zip,open,due,country
        007,2021-01,2021-03-01,1,9007199254740993,02134,TRUE,2021-05-01,NA
        NA,2021-01,2021-03-01,,1,90210,no,,GB"""
    store.ingest("x", write(tmp_path / "a.csv", text), keys=["id"])
    assert list(store.describe("x").columns.values()) == [
        "integer",
        "integer",
        "text",
        "boolean",
        "date",
        "text",
    ]
    frame = store.as_of().read("x")
    assert frame["id"].tolist() == ["007", "NA"]
    assert frame.loc[0, ["big", "zip", "open", "country"]].tolist() == [9007199254740993, "02134", True, "NA"]


def test_a_workbooks_errors_and_stray_dates_are_bad_cells(store, tmp_path):
    for cell in ("#DIV/0!", dt.date(2021, 1, 5)):
        rows = [
            ["Title"],
            ["period", "released_at", "v"],
            ["2021-01", "2021-03-01", 1.5],
            ["2021-02", "2021-03-01", cell],
        ]
        with pytest.raises(ak.AsknownError, match=f"a.xlsx, row 4, column v: '{cell}' is not a number"):
            store.ingest("x", workbook(tmp_path / "a.xlsx", a=rows))


def test_one_of_several_sheets_must_be_chosen(store, tmp_path):
    path = workbook(tmp_path / "a.xlsx", North=typed_rows(CLEAN)[:2], South=typed_rows(CLEAN))
    with pytest.raises(ak.AsknownError, match="sheet='North'"):
        store.ingest("x", path)
    store.ingest("x", ak.sources.file(path, sheet="South"))
    assert series(store, "x") == VALUES


def test_another_encoding_is_an_option(store, tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes(with_values("Zürich").encode("cp1252"))
    with pytest.raises(ak.AsknownError, match="encoding="):
        store.ingest("x", path)
    store.ingest("x", ak.sources.file(path, encoding="cp1252"))
    assert store.as_of().read("x")["v"].tolist() == ["Zürich"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", CLEAN.replace("-2.25", '"late'), "quote opens in row 3"),
        ("a.csv", CLEAN + "2021-05-01,2021-0", "row 6 is 2 wide"),
        ("a.csv", CLEAN.replace(".", ","), "row 2"),
        ("a.csv", "period,v,v\n2021,1,2", "2 columns are named 'v'"),
        ("a.csv", "<!DOCTYPE html><html>Not found</html>", "web page"),
        ("a.xlsx", "<html>Not found</html>", "not a workbook"),
        ("a.parquet", "PAR1", "not a whole Parquet file"),
        ("a.zip", "PK", "whole"),
        ("a.json", '{"observations": [', "not JSON"),
        ("a.json", '{"title": "GDP"}', "holds no table"),
        ("a.jsonl", '{"period": "2021"}\n\n[1]', "row 3"),
        ("a.jsonl", json.dumps({"period": "2021", "v": {"a": 1}}), "row 1, column v.*nested"),
    ],
)
def test_a_broken_file_is_refused_by_name(store, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ak.AsknownError, match=f"{name}.*{message}"):
        store.ingest("x", tmp_path / name)


def test_a_workbooks_midnight_is_an_hour_but_not_silently_a_release(store, tmp_path):
    hours = [dt.datetime(2021, 1, 1, 22) + dt.timedelta(hours=n) for n in range(4)]
    path = workbook(
        tmp_path / "a.xlsx", a=[["date", "released_at", "v"], *([a, b, 1.5] for a, b in pairwise(hours))]
    )
    with pytest.raises(
        ak.AsknownError, match=r"row 3, column released_at: '2021-01-02' has no time.*timestamp"
    ):
        store.ingest("x", path, timezone="UTC")
    store.ingest("x", ak.sources.file(path, types={"released_at": "timestamp"}), timezone="UTC")
    assert store.as_of("2021-01-02T00:00Z").read("x")["observed_at"].dt.hour.tolist() == [22, 23]


def test_a_long_code_loses_no_digit(store, tmp_path):
    load(store, tmp_path, with_values("12345678901234567890123", "5"))
    assert store.as_of().read("x")["v"].tolist() == ["12345678901234567890123", "5"]


@pytest.mark.parametrize("date_format", ["%d/%m", "%Y-W%W", "%x", 7])
def test_a_format_that_would_lose_the_year_or_the_day_is_refused(date_format):
    with pytest.raises(ak.InputError, match="date_format="):
        ak.sources.file("a.csv", date_format=date_format)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("XFD1048576", "reaches to XFD1048576.*stray"),
        ("E1048576", "reaches to E1048576.*stray"),
        ("XFD900", "reaches to XFD900.*stray"),
        ("XFD9", "row 9 has a value in column 16384"),
    ],
)
def test_a_far_stray_cell_is_refused_unless_it_is_only_formatted(store, tmp_path, cell, message):
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", Data=typed_rows(CLEAN)))
    book["Data"][cell].number_format = "0.00"
    book.save(path)
    store.ingest("x", path)
    assert series(store, "x") == VALUES
    book["Data"][cell] = "x"
    book.save(path)
    with pytest.raises(ak.InputError, match=message):
        store.ingest("x", path)


def test_a_table_may_start_anywhere_on_its_sheet(store, tmp_path):
    rows = [[None, None, *row] for row in typed_rows(CLEAN)]
    store.ingest("x", workbook(tmp_path / "a.xlsx", Empty=[], Data=[*[[]] * 200, *rows]))
    assert series(store, "x") == VALUES
    with pytest.raises(ak.InputError, match="row 9 has a value in column 6"):
        store.ingest("x", workbook(tmp_path / "a.xlsx", Data=[[], [], *rows, [], [*[None] * 5, "x"]]))


@pytest.mark.parametrize("space", [" ", "\t", "\xa0", "\u2003"])
def test_spaces_of_any_kind_are_trimmed_from_a_key(store, tmp_path, space):
    text = f"shop,period,released_at,value\n{space}a{space},2021-01,2021-02-05,1"
    store.ingest("x", write(tmp_path / "a.csv", text), keys=["shop"])
    assert store.as_of().read("x")["shop"].tolist() == ["a"]


def test_a_dump_with_only_a_header_says_so(store, tmp_path):
    with pytest.raises(ak.InputError, match="no rows"):
        store.ingest("x", write(tmp_path / "a.csv", "period,value"), released_at="2021-02-05")
