"""Ordinary files load, or are refused with advice that works."""

import json
import os
import re
import subprocess
import sys

import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import changes, series, vintages, workbook, write

V5 = """signal,report_time,geo_type,geo_value,fill_method,reference_time,age_group,value,ci_lower
ili,2024-01-05T00:00:00Z,county,01001,source,2023-12-23,all,6.1,6
ili,2024-01-05T00:00:00Z,county,01001,source,2023-12-30,all,6.5,6
ili,2024-01-12T00:00:00Z,county,01001,source,2023-12-30,all,,
"""


def test_a_report_time_at_midnight_is_a_day(store, load_by, tmp_path):
    load_by(path := write(tmp_path / "archive.csv", V5))
    store.ingest("typed", pd.read_csv(path, parse_dates=["report_time"], dtype={"geo_value": str}))
    spec = store.describe("x").spec
    assert (spec.keys, spec.frequency) == (
        ("signal", "geo_type", "geo_value", "fill_method", "age_group"),
        "W-SAT",
    )
    assert (spec.dated_by, vintages(store, "x")) == ("day", ["2024-01-05", "2024-01-12"])
    assert series(store, "x", "2024-01-05", geo_value="01001") == {"2023-12-23": 6.1, "2023-12-30": 6.5}
    assert series(store, "x") == {"2023-12-23": 6.1}
    assert changes(store, "typed") == changes(store, "x")


@pytest.mark.parametrize("day", ["2024-01-05T00:00:00Z", "2024-01-05"])
def test_a_midnight_among_true_instants_is_still_a_day(store, tmp_path, day):
    text = V5.replace("2024-01-12T00:00", "2024-01-12T17:30").replace("2024-01-05T00:00:00Z", day)
    store.ingest("x", write(tmp_path / "archive.csv", text))
    releases = pd.to_datetime(["2024-01-05T23:59:59.999999-05:00", "2024-01-12T12:30:00.0-05:00"])
    assert store.as_of().releases("x")["released_at"].tolist() == releases.tolist()


def test_an_epiprocess_archive_is_dated_by_its_version(store, tmp_path):
    text = "geo_value,time_value,version,cli\nca,2020-06-06,2020-06-08,1\nca,2020-06-06,2020-06-09,2"
    store.ingest("x", write(tmp_path / "archive.csv", text), frequency="D")
    assert series(store, "x", "2020-06-08", "cli", geo_value="ca") == {"2020-06-06": 1}


ONS = [
    ["Publication date and time period", "Sep-61 [1958 prices]\n1st", "Sep-24 [2022 prices]\nQNA"],
    ["Q1 1961", 100, 110],
    ["Q2 1961", 101, 111],
]


def test_a_date_format_finds_the_date_within_a_header(store, load_by, tmp_path):
    path = workbook(tmp_path / "ons.xlsx", Data=ONS)
    assert 'date_format="%b-%y"' in load_by.refusal(path)
    load_by(path, date_format="%b-%y")
    assert vintages(store, "x") == ["1961-09-30", "2024-09-30"]


@pytest.mark.parametrize("headers", [ONS[0][1:], ["old", "new"], ["2020-01-01", "latest"]])
def test_dates_gives_any_header_its_release(store, tmp_path, headers):
    path = workbook(tmp_path / "a.xlsx", Data=[["period", *headers], *ONS[1:]])
    with pytest.raises(ak.InputError, match=r"vintage_matrix\(path, dates="):
        store.ingest("x", ak.sources.vintage_matrix(path))
    store.ingest(
        "x",
        ak.sources.vintage_matrix(path, dates=dict(zip(headers, ["1961-09-15", "2024-09-27"], strict=True))),
    )
    assert [row[1:] for row in changes(store, "x")[:2]] == [("1961-09-15", 100), ("2024-09-27", 110)]


@pytest.mark.parametrize(("prefix", "options"), [("GDPPLUS", {}), ("Sales", {"date_format": "%m%d%y"})])
def test_headers_of_six_digits(store, load_by, tmp_path, prefix, options):
    load_by(write(tmp_path / "a.csv", f"Date,{prefix}_082913,{prefix}_110713\n1960,1,1\n1961,2,3"), **options)
    assert changes(store, "x") == [
        ("1960-01-01", "2013-08-29", 1),
        ("1961-01-01", "2013-08-29", 2),
        ("1961-01-01", "2013-11-07", 3),
    ]


def test_numbered_quarters_as_headers_are_not_months(store, tmp_path):
    store.ingest("x", write(tmp_path / "a.csv", "period,2022:03,2022:04,2023:01\n2021Q1,1,2,3"))
    assert vintages(store, "x") == ["2022-09-30", "2022-12-31", "2023-03-31"]
    short = write(tmp_path / "b.csv", "period,2022:03,2022:04\n2021Q1,1,2")
    with pytest.raises(ak.InputError, match='date_format="%Y:%m"'):
        store.ingest("y", short)
    store.ingest("y", ak.sources.file(short, date_format="%Y:%m"))
    assert vintages(store, "y") == ["2022-03-31", "2022-04-30"]


@pytest.mark.parametrize(
    ("headers", "releases"),
    [
        (",2021-05-25,2021-08-29,2021-11-26\ntime,2021q2,2021q3,2021q4", "05-25 08-29 11-26"),
        ("time,2021q2,2021q3,2021q4\nreleased,25.05.2021,29.08.2021,26.11.2021", "05-25 08-29 11-26"),
        (",,2021-08-29,2021-11-26\ntime,2021q2,2021q3,2021q4", "06-30 08-29 11-26"),
        ("data to,2021-03-31,2021-06-30,2021-09-30\ndate,2021q2,2021q3,2021q4", "06-30 09-30 12-31"),
        (",2021-05-25,2021-08-29,2021-11-26\n,,,\ntime,2021q2,2021q3,2021q4", "05-25 08-29 11-26"),
        ("Updated,2022-01-15,,\ntime,2021q2,2021q3,2021q4", "06-30 09-30 12-31"),
    ],
)
def test_two_rows_of_headers(store, tmp_path, headers, releases):
    text = f"Some country: GDP\n\n{headers}\n2020-10-01,1,1,1\n2021-01-01,2,3,4"
    store.ingest("csv", write(tmp_path / "a.csv", text))
    store.ingest("book", workbook(tmp_path / "a.xlsx", Data=[line.split(",") for line in text.splitlines()]))
    assert vintages(store, "csv") == vintages(store, "book") == [f"2021-{day}" for day in releases.split()]


def test_a_first_row_of_millions_is_no_header(store, tmp_path):
    store.ingest(
        "x", write(tmp_path / "a.csv", "Zeit;2021-03;2021-04\n2021-01;1.234.567;1.234.568\n2021-02;1;2")
    )
    assert series(store, "x") == {"2021-01-01": 1234568, "2021-02-01": 2}


@pytest.mark.parametrize("nothing", ["", "#N/A"])
def test_a_vintage_that_the_archive_lacks_withdraws_nothing(store, tmp_path, nothing):
    text = "period,2021-03,2021-04,2021-05,2021-06\n2021-01,?,1,?,1\n2021-02,?,2,?,3".replace("?", nothing)
    store.ingest("x", write(tmp_path / "a.csv", text))
    assert vintages(store, "x") == ["2021-04-30", "2021-06-30"]
    assert series(store, "x", "2021-05-31") == {"2021-01-01": 1, "2021-02-01": 2}


QD = "sasdate,GDPC1,VXOCLSX\nfactors,0,1\ntransform,5,1\n{}3/1/2018,100,15\n6/1/2018,101,16"


def test_fred_qd_repeats_its_header_and_respells_a_column(store, load_by, tmp_path):
    write(tmp_path / "in/FRED-QD_2019m01.csv", QD.format("sasdate,gdpc1,VXOCLSX\n"))
    write(
        tmp_path / "in/FRED-QD_2019m04.csv", QD.format("").replace("VXOCLSX", "VXOCLSx").replace("16", "17")
    )
    load_by(tmp_path / "in")
    assert list(store.describe("x").columns) == ["GDPC1", "VXOCLSX"]
    assert [row[2] for row in changes(store, "x", "VXOCLSX")] == [15, 16, 17]


@pytest.mark.parametrize("days", [("1/1/59", "7/1/26"), ("Jan-59", "Jul-26"), ("01-Jan-59", "01-Jul-26")])
def test_fred_md_with_short_years_and_a_corrected_vintage(store, load_by, tmp_path, days):
    text = "sasdate,A\nTransform:,5\n{},1\n{},2".format(*days)
    load_by(write(tmp_path / "2026-rev-08-md.csv", text), frequency="M")
    assert changes(store, "x", "A") == [("1959-01-01", "2026-08-31", 1), ("2026-07-01", "2026-08-31", 2)]
    assert any("corrected file" in line for line in store.describe("x").assumptions)


@pytest.mark.parametrize(("name", "options"), [("X", {"drop": ["X"]}), ("Unnamed: 0", {}), ("...1", {})])
def test_row_numbers_are_no_revisions(store, load_by, tmp_path, name, options):
    write(tmp_path / "in/2024-01-16.csv", "date,value\n2024-01-06,5\n2024-01-13,6")
    write(
        tmp_path / "in/2024-01-23.csv", f"{name},date,value\n1,2024-01-20,7\n2,2024-01-06,5\n3,2024-01-13,6"
    )
    load_by(tmp_path / "in", "dumps", **options)
    assert [row[2] for row in changes(store, "x")] == [5, 6, 7]


@pytest.mark.parametrize(
    ("text", "periods"),
    [
        ("year,quarter,value\n2019,4,1\n2020,1,2", ["2019-10-01", "2020-01-01"]),
        ("year,quarter,value\n2019.0,4.0,1\n2020.0,1.0,2", ["2019-10-01", "2020-01-01"]),
        ("Qtr,Year,value\nQ4,2019,1\nQ1,2020,2", ["2019-10-01", "2020-01-01"]),
        ("year,month,value\n2019,3,1\n2019,04,2", ["2019-03-01", "2019-04-01"]),
        ("year,month,value\n2019,March,1\n2019,Apr,2", ["2019-03-01", "2019-04-01"]),
        ("year,month,day,value\n2019,3,2,1\n2019,3,3,2", ["2019-03-02", "2019-03-03"]),
    ],
)
def test_a_period_in_several_columns(store, load_by, tmp_path, text, periods):
    load_by(path := write(tmp_path / "a.csv", text), delay="1d")
    store.ingest("typed", pd.read_csv(path), delay="1d")
    assert series(store, "x") == series(store, "typed") == dict(zip(periods, [1, 2], strict=True))
    assert list(store.describe("x").columns) == ["value"]


def test_a_year_and_a_month_are_not_the_period_where_another_column_may_be(store):
    frame = pd.DataFrame(
        {"year": 2019, "month": [3, 4], "sold": pd.to_datetime(["2019-03-05", "2019-04-09"])}
    )
    with pytest.raises(ak.InputError, match="no observed_at"):
        store.ingest("x", frame, delay="1d")


def test_files_that_were_appended_have_a_header_each(store, tmp_path):
    store.ingest(
        "x", write(tmp_path / "a.csv", "period,value\n2020-01,1\nperiod,value\n2020-02,2"), delay="1d"
    )
    assert series(store, "x") == {"2020-01-01": 1, "2020-02-01": 2}


def test_short_rows_are_padded_on_request(store, load_by, tmp_path):
    path = write(tmp_path / "a.csv", 'period,value,note\n2020-01,1,a\n"2020-02",2\n2020-03,3,c\n2020-04,4,d')
    assert 'short_rows="pad"' in load_by.refusal(path, delay="1d")
    load_by(path, delay="1d", short_rows="pad")
    assert store.as_of().read("x")["note"].fillna("-").tolist() == ["a", "-", "c", "d"]
    assert list(series(store, "x").values()) == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("days", "first"),
    [
        (("13.01.20", "13.02.20"), "2020-01-13"),
        (("01/13/20", "02/13/20"), "2020-01-13"),
        (("13-Jan-20", "13-Feb-20"), "2020-01-13"),
        (("Jan-20", "Feb-20"), "2020-01-31"),
        (("202001", "202011"), "2020-01-31"),
    ],
)
def test_a_bad_date_is_told_a_format_that_fits_it(store, load_by, tmp_path, days, first):
    path = write(tmp_path / "a.csv", "period,released_at,value\n2019Q1,{},1\n2019Q1,{},2".format(*days))
    load_by(path, date_format=re.search('date_format="(.*?)"', load_by.refusal(path))[1])
    assert vintages(store, "x")[0] == first


@pytest.mark.parametrize(
    ("cell", "cause"), [("43831", "serial number"), ("1577836800", "Unix time"), ("soon", "Correct it")]
)
def test_what_no_format_reads_is_told_none(load_by, tmp_path, cell, cause):
    message = load_by.refusal(write(tmp_path / "a.csv", f"date,value\n{cell},1"), delay="1d")
    assert cause in message
    assert "%" not in message


def test_one_run_tells_of_every_bad_column(store, load_by, tmp_path):
    path = write(tmp_path / "a.csv", "period,a,b,c\n2020-01,1,R,\\N\n2020-02,n.d.,2,2\n2020-03,?,3,3")
    message = load_by.refusal(path, delay="1d")
    assert "missing=['n.d.', '?']" in message
    assert "types={'a': 'text', 'b': 'text'}" in message
    load_by(path, delay="1d", types={"a": "text", "b": "text"})
    assert series(store, "x", column="c") == {"2020-02-01": 2, "2020-03-01": 3}


def test_a_matrix_may_have_its_periods_last(store, tmp_path):
    store.ingest("x", write(tmp_path / "a.csv", "2021-03,2021-04,month\n1,1,2021-01\n2,3,2021-02"))
    assert series(store, "x", "2021-03-31") == {"2021-01-01": 1, "2021-02-01": 2}


def test_a_key_whose_accents_are_encoded_in_two_ways_is_refused(load_by, tmp_path):
    path = write(tmp_path / "a.csv", "shop,period,v\nCaf\u00e9,2020-01,1\nCafe\u0301,2020-02,2")
    assert "row 3, column shop" in load_by.refusal(path, keys=["shop"], delay="1d")


def test_a_lone_surrogate_in_json_is_named(load_by, tmp_path):
    path = write(tmp_path / "a.json", json.dumps([{"period": "2020-01", "v": "\ud800"}]))
    assert "lone surrogate" in load_by.refusal(path, delay="1d")


@pytest.mark.parametrize(
    ("options", "advice"), [({"missing": [-999]}, "'-999'"), ({"types": ["a"]}, "types={")]
)
def test_an_option_of_the_wrong_type_is_refused(options, advice):
    with pytest.raises(ak.InputError, match=re.escape(advice)):
        ak.sources.file("a.csv", **options)


def test_a_pipe_gets_utf8_whatever_the_locale(store):
    store.ingest(
        "x", pd.DataFrame({"city": ["Łódź"], "period": "2020-01", "v": 1}), keys=["city"], delay="1d"
    )
    command = [sys.executable, "-m", "asknown", "read", str(store.path), "x"]
    printed = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert "Łódź,2020-01-01,1" in printed.stdout.decode()
