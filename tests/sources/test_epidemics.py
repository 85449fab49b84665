import json

import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import changes, series, vintages, write

HUB = """as_of,location,target,target_end_date,observation
2025-11-19,01,flu,2025-11-01,1
2025-11-19,01,flu,2025-11-08,2
2025-11-19,01,flu,2025-11-15,3
2025-11-26,01,flu,2025-11-15,3.5
2025-11-26,01,flu,2025-11-22,4
"""
COVIDCAST = "source,signal,geo_type,geo_value,time_type,time_value,issue,lag,value,missing_value\n"


def test_a_hub_is_keyed_by_its_task_ids_and_absence_deletes_only_if_asked(store, tmp_path):
    path = write(tmp_path / "time-series.csv", HUB)
    store.ingest("hub", path)
    store.ingest("whole", path, snapshot="dataset")
    assert store.describe("hub").spec.keys == ("location", "target")
    assert series(store, "hub", "2025-11-25", location="01") == {
        "2025-11-01": 1,
        "2025-11-08": 2,
        "2025-11-15": 3,
    }
    assert (len(series(store, "hub")), len(series(store, "whole"))) == (4, 2)


def test_a_hub_may_be_partitioned_by_as_of(store, tmp_path):
    path = write(tmp_path / "time-series.csv", HUB)
    pd.read_csv(path, dtype={"location": str}).to_parquet(tmp_path / "parts", partition_cols=["as_of"])
    store.ingest("file", path)
    store.ingest("parts", tmp_path / "parts")
    assert changes(store, "parts") == changes(store, "file")


def test_an_as_of_that_is_the_newest_period_is_no_release(store, tmp_path):
    text = HUB.replace("2025-11-19", "2025-11-15").replace("2025-11-26", "2025-11-22")
    for later in ("", "2025-12-03,01,flu,2025-11-29,5"):
        path = write(tmp_path / "time-series.csv", text + later)
        with pytest.raises(ak.AsknownError, match=r"reference date.*lag_days="):
            store.ingest("hub", path)
    store.ingest("hub", ak.sources.hubverse(path, lag_days=4))
    assert vintages(store, "hub") == ["2025-11-19", "2025-11-26", "2025-12-03"]


def test_the_date_in_a_hub_files_name_is_no_release(store, tmp_path):
    text = "date,location,location_name,value\n2025-01-18,01,Alabama,8\n2025-01-25,01,Alabama,9"
    with pytest.raises(ak.AsknownError, match="last week that it covers"):
        store.ingest("hub", write(tmp_path / "admissions_2025-01-25.csv", text))


def test_an_issue_holds_changes_only_and_code_4_deletes(store, tmp_path):
    rows = """s,cli,county,01000,day,20200601,20200603,2,1.5,0
        s,cli,county,01000,day,20200602,20200603,1,2.5,0
        s,cli,county,01000,day,20200603,20200605,2,3.5,0
        s,cli,county,01000,day,20200601,20200605,4,0,4"""
    store.ingest("x", write(tmp_path / "x.csv", COVIDCAST + rows))
    assert series(store, "x", "2020-06-04", geo_value="01000") == {"2020-06-01": 1.5, "2020-06-02": 2.5}
    assert series(store, "x") == {"2020-06-02": 2.5, "2020-06-03": 3.5}
    assert list(store.describe("x").columns) == ["value"]


@pytest.mark.parametrize(
    ("week", "saturday"),
    [
        ("201453", "2015-01-03"),
        ("201501", "2015-01-10"),
        ("202001", "2020-01-04"),
        ("202053", "2021-01-02"),
        ("2020-12-27", "2021-01-02"),
    ],
)
def test_weeks_are_mmwr_weeks_and_an_issue_is_its_weeks_end(store, tmp_path, week, saturday):
    store.ingest("x", write(tmp_path / "x.csv", COVIDCAST + f"s,d,state,pa,week,{week},{week},0,1,0"))
    assert changes(store, "x") == [(saturday, saturday, 1)]


def test_a_week_53_that_the_year_lacks_is_a_bad_cell(store, tmp_path):
    with pytest.raises(ak.AsknownError, match="row 2, column time_value: '201553' is no MMWR week"):
        store.ingest("x", write(tmp_path / "x.csv", COVIDCAST + "s,d,state,pa,week,201553,201602,0,1,0"))


def test_fluview_is_dated_by_its_release_and_never_within_the_week_it_covers(store, tmp_path):
    rows = [
        {"region": "nat", "epiweek": 202001, "issue": issue, "release_date": release, "wili": wili}
        for issue, release, wili in [
            (202001, "2020-01-10", 5.9),
            (202002, None, 5.8),
            (202004, "2020-02-07", 5.6),
            (202003, "2020-02-07", 5.7),
        ]
    ]
    path = write(tmp_path / "flu.json", json.dumps({"result": 1, "epidata": rows}))
    with pytest.raises(ak.InputError, match=r"row 2, column issue.*no release_date.*lag_days="):
        store.ingest("flu", path)
    store.ingest("flu", ak.sources.epidata(path, lag_days=7))
    assert [row[1:] for row in changes(store, "flu", "wili")] == [
        ("2020-01-10", 5.9),
        ("2020-01-18", 5.8),
        ("2020-02-07", 5.6),
    ]
    with pytest.raises(ak.AsknownError, match="truncated"):
        store.ingest("flu", write(tmp_path / "flu.json", json.dumps({"result": 2, "epidata": rows})))


@pytest.mark.parametrize("undated", ["", "2020-01-04"])
def test_fluview_needs_a_release_after_the_issues_week(store, tmp_path, undated):
    path = write(
        tmp_path / "flu.csv", f"region,epiweek,issue,release_date,wili\nnat,202001,202001,{undated},5"
    )
    with pytest.raises(ak.InputError, match="lag_days="):
        store.ingest("flu", path)
    store.ingest("flu", ak.sources.epidata(path, lag_days=10))
    assert changes(store, "flu", "wili") == [("2020-01-04", "2020-01-14", 5)]


def test_an_issue_that_is_out_late_does_not_replace_a_newer_one(store, tmp_path):
    text = """region,epiweek,issue,release_date,wili
        nat,202001,202001,2020-01-20,5.9
        nat,202001,202002,2020-01-17,5.8"""
    store.ingest("flu", write(tmp_path / "flu.csv", text))
    assert changes(store, "flu", "wili") == [("2020-01-04", "2020-01-17", 5.8)]


def test_one_reference_date_among_releases_is_still_no_release(store, tmp_path):
    path = write(tmp_path / "time-series.csv", HUB.replace("2025-11-19", "2025-11-15"))
    with pytest.raises(ak.InputError, match=r"2025-11-15.*lag_days="):
        store.ingest("hub", path)
    store.ingest("hub", ak.sources.hubverse(path, lag_days=4))
    assert vintages(store, "hub") == ["2025-11-19", "2025-11-26"]
