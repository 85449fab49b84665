import pandas as pd
import pytest

from tests.sources.helpers import changes, series, vintages, write
from tests.sources.histories import (
    assert_any_spelling_loads_alike,
    assert_same,
    ingest_command,
    refused,
    status,
)

CODES = """
    DATAFLOW,LAST UPDATE,freq,revdate,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG
    ESTAT:GDP(1.0),17/04/25 23:00:00,Q,2021-06-08,EA,2020-Q4,10,
    ESTAT:GDP(1.0),17/04/25 23:00:00,Q,2021-06-08,EA,2021-Q1,11,p
    ESTAT:GDP(1.0),17/04/25 23:00:00,Q,2021-09-07,EA,2021-Q1,11,
    ESTAT:GDP(1.0),17/04/25 23:00:00,Q,2021-09-07,EA,2021-Q2,12,p
"""
NAMES = """
    STRUCTURE,STRUCTURE_ID,STRUCTURE_NAME,freq,Time frequency,revdate,Revised,geo,Entity,TIME_PERIOD,Time,OBS_VALUE
    dataflow,E,GDP,Q,Quarterly,2021-06-08,2021-06-08,EA,Euro area,2020-Q4,,10
    dataflow,E,GDP,Q,Quarterly,2021-06-08,2021-06-08,EA,Euro area,2021-Q1,,11
    dataflow,E,GDP,Q,Quarterly,2021-09-07,2021-09-07,EA,Euro zone,2021-Q1,,11
    dataflow,E,GDP,Q,Quarterly,2021-09-07,2021-09-07,EA,Euro zone,2021-Q2,,12
"""
BOTH = """
    STRUCTURE[|],STRUCTURE_ID,freq: Frequency,revdate: Revision,geo: Entity,TIME_PERIOD: Time,OBS_VALUE: Value
    dataflow,E: GDP,Q: Quarterly,2021-06-08: 2021-06-08,EA: Euro area: all,2020-Q4: 2020-Q4,10
    dataflow,E: GDP,Q: Quarterly,2021-06-08: 2021-06-08,EA: Euro area: all,2021-Q1: 2021-Q1,11
    dataflow,E: GDP,Q: Quarterly,2021-09-07: 2021-09-07,EA: Euro zone,2021-Q1: 2021-Q1,11
    dataflow,E: GDP,Q: Quarterly,2021-09-07: 2021-09-07,EA: Euro zone,2021-Q2: 2021-Q2,12
"""
TSV = """
    freq,revdate,geo\\TIME_PERIOD\t2020-Q4 \t2021-Q1 \t2021-Q2
    Q,2021-06-08,EA\t10 \t11 p\t: @C
    Q,2021-09-07,EA\t: \t11 \t12 bp@N
"""
ECB = """
    KEY,FREQ,TIME_PERIOD,OBS_VALUE,OBS_STATUS,TITLE,ACTION,VALID_FROM,VALID_TO
    ICP.M,M,2020-01,1,P,HICP,Replace,2020-03-02T10:00:00.000+01:00,2020-07-01T10:00:00.000+02:00
    ICP.M,M,2020-01,2,A,HICP,Replace,2020-07-01T10:00:00.000+02:00,
    ICP.M,M,2020-02,3,A,HICP,Replace,2020-04-01T10:00:00.000+02:00,2020-05-04T10:00:00.000+02:00
    ICP.M,M,2020-03,4,A,HICP,Replace,2020-05-04T10:00:00.000+02:00,
    ICP.M,M,2020-03,,,HICP,Delete,,2020-08-03T10:00:00.000+02:00
"""
MESSAGE = "STRUCTURE,STRUCTURE_ID,ACTION,GEO,TIME_PERIOD,OBS_VALUE,OBS_STATUS\n"


def message(tmp_path, *rows):
    return write(tmp_path / "a.csv", MESSAGE + "\n".join(f"dataflow,E,{row}" for row in rows))


@pytest.mark.parametrize(
    ("text", "drop"),
    [
        (CODES, []),
        (NAMES, []),
        (BOTH, []),
        (TSV, []),
        (NAMES, ["STRUCTURE_NAME", "Time frequency", "Entity"]),
    ],
    ids=["codes", "names", "both", "tsv", "names, some dropped"],
)
def test_eurostats_vintages_in_each_form(store, tmp_path, text, drop):
    store.ingest("x", write(tmp_path / "a.txt", text), drop=drop)
    assert store.as_of("2021-09-06").read("x").to_dict("list") == {
        "freq": ["Q", "Q"],
        "geo": ["EA", "EA"],
        "observed_at": [pd.Timestamp("2020-10-01"), pd.Timestamp("2021-01-01")],
        "value": [10, 11],
    }
    assert changes(store, "x") == [
        ("2020-10-01", "2021-06-08", 10),
        ("2020-10-01", "2021-09-07", None),
        ("2021-01-01", "2021-06-08", 11),
        ("2021-04-01", "2021-09-07", 12),
    ]


@pytest.mark.parametrize("text", [CODES, NAMES, BOTH, ECB], ids=["codes", "names", "both", "ecb"])
def test_files_as_people_save_them(tmp_path, text):
    assert_any_spelling_loads_alike(tmp_path, text)


def test_eurostats_tsv_as_people_save_it(tmp_path):
    assert_any_spelling_loads_alike(tmp_path, TSV.replace("\t", ","))


def test_labels_are_known_in_a_file_that_has_lost_a_column(store, tmp_path):
    store.ingest("x", write(tmp_path / "a.csv", NAMES.replace("STRUCTURE_NAME,", "").replace("GDP,", "")))
    assert store.describe("x").spec.keys == ("freq", "geo")


def test_columns_in_another_order_need_their_keys(store, tmp_path):
    path = write(tmp_path / "a.csv", "OBS_VALUE,TIME_PERIOD,geo,revdate\n1,2020,EA,2021-06-08")
    with refused(store, "keys="):
        store.ingest("x", path)
    store.ingest("x", path, keys=["geo"])
    assert series(store, "x", geo="EA") == {"2020-01-01": 1}


def test_a_flag_is_loaded_only_if_it_is_asked_for(store, tmp_path):
    store.ingest("x", write(tmp_path / "a.csv", CODES), columns=["value", "obs_flag"])
    assert store.as_of("2021-06-08").read("x")["obs_flag"].tolist()[1] == "p"


def test_a_download_with_no_history_is_dated_by_its_last_update(store, tmp_path):
    rows = "DATAFLOW,LAST UPDATE,geo,TIME_PERIOD,OBS_VALUE\nE,07/04/25 23:00:00,EA,2024,1"
    store.ingest("x", write(tmp_path / "a.csv", rows))
    assert changes(store, "x") == [("2024-01-01", "2025-04-07", 1)]
    assert "LAST UPDATE" in store.describe("x").assumptions[0]


def test_a_tsv_with_no_history_needs_its_release(store, tmp_path):
    path = write(tmp_path / "a.tsv", "unit,geo\\time\t2021M02 \t2021M01\nI15,AT\t2 e\t1\nI15,DE\t: \t3")
    with refused(store, "released_at="):
        store.ingest("x", path)
    store.ingest("x", path, released_at="2021-04-01")
    assert series(store, "x", geo="AT") == {"2021-01-01": 1, "2021-02-01": 2}


def test_an_oecd_edition_is_out_at_the_end_of_its_month(store, tmp_path):
    rows = """
        STRUCTURE,STRUCTURE_ID,ACTION,REF_AREA,FREQ,EDITION,TIME_PERIOD,OBS_VALUE,OBS_STATUS,UNIT_MULT
        DATAFLOW,OECD.SDD.STES:DSD@DF(4.0),I,USA,M,202005,2020-03,99.5,A,0
        DATAFLOW,OECD.SDD.STES:DSD@DF(4.0),I,USA,M,202006,2020-03,100.2,A,0
    """
    store.ingest("x", write(tmp_path / "a.csv", rows))
    assert changes(store, "x") == [("2020-03-01", "2020-05-31", 99.5), ("2020-03-01", "2020-06-30", 100.2)]
    assert store.describe("x").spec.keys == ("ref_area", "freq")
    assert "edition" in store.describe("x").assumptions[0]


def test_the_ecbs_history_with_its_ends_and_deletions(store, other, tmp_path):
    store.ingest("x", path := write(tmp_path / "a.csv", ECB))
    assert changes(store, "x") == [
        ("2020-01-01", "2020-03-02", 1),
        ("2020-01-01", "2020-07-01", 2),
        ("2020-02-01", "2020-04-01", 3),
        ("2020-02-01", "2020-05-04", None),
        ("2020-03-01", "2020-05-04", 4),
        ("2020-03-01", "2020-08-03", None),
    ]
    assert list(store.describe("x").columns) == ["value"]
    assert [series(store, "x", f"2020-07-01T{time}Z")["2020-01-01"] for time in ("07:59", "08:00")] == [1, 2]
    assert [status(other, {"path": str(path), "reader": "sdmx"}) for _ in range(2)] == ["updated", "current"]
    assert_same(store, other)


def test_the_standards_ends_are_inclusive(store, tmp_path):
    rows = """
        STRUCTURE,STRUCTURE_ID,ACTION,VALID_FROM,VALID_TO,GEO,TIME_PERIOD,OBS_VALUE
        dataflow,E,R,2024-02-01T09:00:00Z,2024-03-01T08:59:59Z,EA,2024-01,1
        dataflow,E,R,2024-03-01T09:00:00Z,,EA,2024-01,2
    """
    store.ingest("x", write(tmp_path / "a.csv", rows))
    assert [value for _, _, value in changes(store, "x")] == [1, 2]


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        (["M,EA,2024-01,,P"], 1),
        (["M,EA,~,,P"], 1),
        (["D,EA,2024-01,,-"], 1),
        (["R,EA,2024-01,,M"], None),
        (["M,EA,2024-01,NaN,M"], None),
        (["D,EA,2024-01,,"], None),
        (["D,EA,2024-01,-,"], None),
        (["D,EA,2024-01,,", "M,EA,2024-01,5,A"], 5),
    ],
    ids=str,
)
def test_each_action_does_what_the_standard_says(store, tmp_path, rows, value):
    store.ingest("x", message(tmp_path, "R,EA,2024-01,1,A"), released_at="2024-03-01")
    store.ingest("x", message(tmp_path, *rows, "M,EA,2024-02,2,A"), released_at="2024-04-01")
    assert series(store, "x").get("2024-01-01") == value


def test_a_value_that_its_own_message_deletes_is_a_conflict(store, tmp_path):
    path = message(tmp_path, "M,EA,2024-01,1,A", "M,EA,2024-02,2,A", "D,EA,2024-01,,")
    with refused(store, "on_conflict='last'"):
        store.ingest("x", path, released_at="2024-04-01")
    store.ingest("x", path, released_at="2024-04-01", on_conflict="last")
    assert series(store, "x") == {"2024-02-01": 2}


def test_a_deletion_of_a_whole_series_is_refused(store, tmp_path):
    with refused(store, "deletes every time_period"):
        store.ingest("x", message(tmp_path, "D,EA,,,", "R,EA,2024-01,1,A"), released_at="2024-03-01")


def test_mixed_frequencies_are_refused_until_one_is_chosen(store, tmp_path):
    path = message(tmp_path, "R,EA,2023,4,A", "R,EA,2023-Q4,1,A")
    with refused(store, 'periods="Q"'):
        store.ingest("x", path, released_at="2024-03-01")
    assert ingest_command(store, path, "--periods=Q", "--released-at=2024-03-01") == 0
    assert series(store, "x") == {"2023-10-01": 1}


@pytest.mark.parametrize(
    ("period", "day", "frequency"),
    [
        ("2020-A1", "2020-01-01", "Y"),
        ("2020-S1", "2020-06-30", "irregular"),
        ("2020-M02", "2020-02-01", "M"),
        ("2020-W53", "2021-01-03", "W-SUN"),
    ],
)
def test_reporting_periods(store, tmp_path, period, day, frequency):
    store.ingest("x", message(tmp_path, f"R,EA,{period},1,A"), released_at="2024-03-01")
    assert (series(store, "x"), store.describe("x").spec.frequency) == ({day: 1}, frequency)


def test_two_dataflows_are_kept_apart(store, tmp_path):
    path = write(tmp_path / "a.csv", MESSAGE + "dataflow,E,R,EA,2024,1,A\ndataflow,F,R,EA,2024,2,A")
    with refused(store, r"keys=\['structure_id', 'geo'\]"):
        store.ingest("x", path, released_at="2025-03-01")
    assert store.ingest("x", path, released_at="2025-03-01", keys=["structure_id", "geo"]).new == 2


def test_eurostats_real_vintages(store, jobs):
    path = jobs / "macro/estat_ei_na_q_vtg_filtered_en.csv.gz"
    store.ingest("x", path)
    published = pd.read_csv(path)
    assert vintages(store, "x") == sorted(set(published["revdate"]))
    for release, rows in list(published.groupby("revdate"))[::20]:
        assert store.as_of(release).read("x")["value"].tolist() == rows["OBS_VALUE"].tolist()
