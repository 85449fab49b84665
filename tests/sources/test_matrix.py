import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import changes, series, typed_rows, vintages, workbook, write

ROWS = "2020Q2,1,1,1\n2020Q3,2,2.5,2.5\n2020Q4,,,3"


def triangle(tmp_path, headers, corner="period"):
    return write(tmp_path / "triangle.csv", f"{corner},{headers}\n{ROWS}")


@pytest.mark.parametrize(
    "headers",
    [
        "2020-10-29,2020-11-25,2021-01-28",
        "10/29/2020,11/25/2020,1/28/2021",
        "29 Oct 2020,25 Nov 2020,28 Jan 2021",
        "v20201029,v20201125,v20210128",
        "X2020.10.29,X2020.11.25,X2021.01.28",
    ],
)
@pytest.mark.parametrize("corner", ["period", "Quarter", ""])
def test_headers_are_dates_however_spelt(store, tmp_path, headers, corner):
    store.ingest("x", triangle(tmp_path, headers, corner))
    assert vintages(store, "x") == ["2020-10-29", "2020-11-25", "2021-01-28"]
    assert series(store, "x", "2020-11-25") == {"2020-04-01": 1, "2020-07-01": 2.5}
    assert not store.describe("x").assumptions


@pytest.mark.parametrize(
    ("headers", "releases"),
    [
        ("2020-10,Nov 2020,2021M2", ["2020-10-31", "2020-11-30", "2021-02-28"]),
        ("2020Q4,2021Q1,2021Q2", ["2020-12-31", "2021-03-31", "2021-06-30"]),
        ("GDP20Q4,GDP21Q1,GDP21Q2", ["2020-11-30", "2021-02-28", "2021-05-31"]),
        ("M220M10,M220M11,M221M2", ["2020-10-31", "2020-11-30", "2021-02-28"]),
        ("IPT62M11,IPT99M12,IPT00M1", ["1962-11-30", "1999-12-31", "2000-01-31"]),
    ],
)
def test_a_vintage_known_by_its_period_is_never_dated_early(store, tmp_path, headers, releases):
    store.ingest("x", triangle(tmp_path, headers))
    assert vintages(store, "x") == releases
    assert "dated the last day" in store.describe("x").assumptions[0]


def test_the_user_may_date_the_vintages(store, tmp_path):
    path = triangle(tmp_path, "GDP20Q4,GDP21Q1,GDP21Q2", "DATE")
    store.ingest("x", ak.sources.philadelphia_fed(path, day=15, dates={"GDP21Q1": "2021-02-19"}))
    assert vintages(store, "x") == ["2020-11-15", "2021-02-19", "2021-05-15"]
    assert "day 15" in store.describe("x").assumptions[0]
    with pytest.raises(ak.AsknownError, match="GDP22Q1"):
        store.ingest("y", ak.sources.philadelphia_fed(path, dates={"GDP22Q1": "2022-02-19"}))


def test_a_value_that_turns_to_na_is_withdrawn(store, tmp_path):
    rows = [["DATE", "E99M12", "E00M1"], ["1999:09", 1, "#N/A"], ["1999:10", 2, 2.5], ["1999:11", "#N/A", 3]]
    store.ingest("x", workbook(tmp_path / "e.xlsx", e=rows))
    assert series(store, "x") == {"1999-10-01": 2.5, "1999-11-01": 3}


def test_a_triangle_on_its_side_is_not_read_as_upright(store, tmp_path):
    rows = "2020-10-29,1,2,\n2020-11-25,1,2.5,\n2021-01-28,1,2.5,3"
    store.ingest("upright", triangle(tmp_path, "2020-10-29,2020-11-25,2021-01-28"))
    store.ingest("named", write(tmp_path / "named.csv", f"vintage,2020Q2,2020Q3,2020Q4\n{rows}"))
    path = write(tmp_path / "side.csv", f"date,2020Q2,2020Q3,2020Q4\n{rows}")
    with pytest.raises(ak.AsknownError, match='vintages="rows"'):
        store.ingest("said", path)
    store.ingest("said", ak.sources.vintage_matrix(path, vintages="rows"))
    assert changes(store, "said") == changes(store, "named") == changes(store, "upright")


def test_headers_that_could_be_day_or_month_first_are_refused(store, tmp_path):
    path = triangle(tmp_path, "01/11/2020,01/12/2020,01/02/2021")
    with pytest.raises(ak.AsknownError, match=r"'01/11/2020' is ambiguous.*date_format="):
        store.ingest("x", path)
    store.ingest("x", ak.sources.file(path, date_format="%d/%m/%Y"))
    assert vintages(store, "x") == ["2020-11-01", "2020-12-01", "2021-02-01"]


def test_a_workbook_or_a_frame_may_have_dates_as_headers(store, tmp_path):
    path = triangle(tmp_path, "2020-10-29,2020-11-25,2021-01-28")
    frame = pd.read_csv(path, index_col="period").rename(columns=pd.Timestamp)
    store.ingest("text", path)
    store.ingest("book", workbook(tmp_path / "t.xlsx", t=[["GDP"], [], *typed_rows(path.read_text())]))
    store.ingest("frame", frame)
    assert changes(store, "book") == changes(store, "frame") == changes(store, "text")


def test_a_bad_cell_and_a_conflict_are_named_by_row_and_column(store, tmp_path):
    path = triangle(tmp_path, "2020-10-29,2020-11-25,2021-01-28")
    store.ingest("x", path)
    for cell, fault in (("2.5p", "is not a number"), ("2.6", "")):
        write(path, path.read_text().replace("2,2.5p,", "2,2.5,").replace("2,2.5,", f"2,{cell},"))
        with pytest.raises(ak.AsknownError, match=rf"triangle.csv, row 3, column 2020-11-25.*{fault}"):
            store.ingest("x", path)


def test_a_column_of_words_is_a_remark_or_else_a_key(store, tmp_path):
    header = "note,period,2020-10-29,2020-11-25\n"
    store.ingest("x", write(tmp_path / "a.csv", header + "ok,2020Q2,1,1\n,2020Q3,2,2.5"))
    assert store.describe("x").assumptions == ("The column 'note' names no vintage, and was left out.",)
    path = write(tmp_path / "b.csv", header + "uk,2020Q2,1,1.5\nus,2020Q2,2,")
    with pytest.raises(ak.AsknownError, match=r"keys=\['note'\]"):
        store.ingest("y", path)
    store.ingest("y", path, keys=["note"])
    assert store.as_of().read("y")["value"].tolist() == [1.5, 2]


def test_a_table_with_a_column_for_each_period_is_no_matrix(store, tmp_path):
    path = write(tmp_path / "a.csv", "shop,2021-01,2021-02,2021-03\na,1999,2005,2010")
    with pytest.raises(ak.AsknownError, match="no column of periods"):
        store.ingest("x", path, keys=["shop"])


def test_a_dot_withdraws_a_value_with_the_vintages_down_the_side(store, tmp_path):
    path = write(tmp_path / "a.csv", "vintage,2021-01,2021-02\n2021-03-05,1,2\n2021-04-05,,.")
    store.ingest("x", ak.sources.vintage_matrix(path, blanks="unchanged"))
    assert series(store, "x") == {"2021-01-01": 1}
