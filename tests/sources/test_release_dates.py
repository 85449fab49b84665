"""No layout or file name makes a value known before it was."""

import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import changes, series, vintages, workbook, write

ESTIMATES = "date,{}\n2023:Q1,1.1,1.3,2.0\n2023:Q2,2.4,2.1,2.1"


@pytest.mark.parametrize(
    "names",
    [
        "First,Second,Most_Recent",
        "gdp_advance,gdp_second,gdp_final",
        "1st,2nd,3rd",
        "release1,release2,release3",
    ],
)
def test_successive_estimates_do_not_share_one_delay(store, load_by, tmp_path, names):
    path, first = write(tmp_path / "gdp.csv", ESTIMATES.format(names)), names.partition(",")[0]
    assert f"columns=[{first!r}]" in load_by.refusal(path, delay="30d")
    load_by(path, delay="30d", columns=[first])
    assert list(store.describe("x").columns) == [first]
    assert series(store, "x", "2023-04-30", first) == {"2023-01-01": 1.1}


def test_successive_estimates_do_not_share_one_release_in_a_table(store):
    frame = pd.DataFrame({"period": ["2023Q1", "2023Q2"], "advance": [1.1, 2.4], "final": [2.0, 2.1]})
    dated = frame.assign(released_at=["2023-04-27", "2023-07-27"])
    with pytest.raises(ak.InputError, match="successive estimates"):
        store.ingest("x", dated)
    store.ingest("download", frame, released_at="2024-01-01")
    store.ingest("renamed", dated, rename={"advance": "paid", "final": "owed"})
    assert series(store, "download", "2024-01-01", "final") == series(store, "renamed", None, "owed")


@pytest.mark.parametrize("names", ["first_half,second_half,total", "initial_price,final_price,bids"])
def test_other_figures_with_such_words_need_no_option(store, tmp_path, names):
    store.ingest("x", write(tmp_path / "x.csv", ESTIMATES.format(names)), delay="30d")
    assert list(store.describe("x").columns) == names.split(",")


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("sales_2024-03-05T22:00:00-08:00.csv", "2024-03-06T06:00"),
        ("sales_2024-03-05T22-00-00-08-00.csv", "2024-03-06T06:00"),
        ("sales_2024-03-05T22_00_00-08_00.csv", "2024-03-06T06:00"),
        ("sales_20240305T220000-0800.csv", "2024-03-06T06:00"),
        ("sales_20240305_2200-0800.csv", "2024-03-06T06:00"),
        ("sales_2024-03-05T22:00-08.csv", "2024-03-06T06:00"),
        ("sales_2024-03-05T22:00-08:00.csv", "2024-03-06T06:00"),
        ("sales_2024-03-05T22:00:00.250+05:30.csv", "2024-03-05T16:30:00.25"),
        ("sales_2024-03-05 10.00.00 PM UTC-08.csv", "2024-03-06T06:00"),
        ("sales_2024-03-05T22:00:00.500Z.csv", "2024-03-05T22:00:00.5"),
        ("sales_2024-03-05_2200_utc.csv", "2024-03-05T22:00"),
        ("sales_20240305_220000-01.csv", "2024-03-05T13:00"),
        ("at=2024-03-05T22%3A00%3A00-08%3A00/sales.csv", "2024-03-06T06:00"),
    ],
)
def test_a_zone_in_a_dumps_name_outranks_the_datasets(store, tmp_path, name, release):
    write(tmp_path / "in" / name, "period,value\n2024-01,1")
    store.ingest("x", ak.sources.dumps(tmp_path / "in"), timezone="Asia/Tokyo")
    assert store.as_of().history("x")["released_at"].tolist() == [pd.Timestamp(release, tz="UTC")]


def test_a_zone_in_letters_is_refused_and_an_offset_needs_no_option(store, load_by, tmp_path):
    path = write(tmp_path / "sales_2024-03-05T22:00:00 PST.csv", "period,value\n2024-01,1")
    assert "offset such as -0800" in load_by.refusal(path, "dumps", timezone="UTC")
    load_by(path.rename(path.with_name(path.name.replace(" PST", "-0800"))), "dumps")
    assert store.as_of().history("x")["released_at"].tolist() == [pd.Timestamp("2024-03-06T06:00Z")]


@pytest.mark.parametrize(
    ("name", "text", "release"),
    [
        (
            "2025-01-25",
            "date,location,location_name,value\n2025-01-18,01,A,8\n2025-01-25,01,A,9",
            "2025-01-29",
        ),
        ("2025-01-25", "date,value\n2025-01-18,8\n2025-01-25,9", "2025-01-29"),
        ("2025-01", "period,value\n2025-01,9", "2025-02-04"),
        ("2025-01", "period,value\n2024-12-01,8\n2025-01-01,9", "2025-02-04"),
    ],
)
def test_a_dump_named_after_its_last_period_needs_a_lag(store, load_by, tmp_path, name, text, release):
    path = write(tmp_path / f"admissions_{name}.csv", text)
    assert "ak.sources.dumps(path, lag_days=4)" in load_by.refusal(path, "dumps")
    load_by(path, "dumps", lag_days=4)
    assert vintages(store, "x") == [release]


def test_a_nightly_dump_may_hold_its_own_day(store, tmp_path):
    path = write(tmp_path / "2025-01-26.csv", "date,value\n2025-01-25,8\n2025-01-26,9")
    store.ingest("x", ak.sources.dumps(path))
    assert vintages(store, "x") == ["2025-01-26"]


HUB = pd.DataFrame(
    [
        (as_of, location, week, float(number))
        for number, as_of in enumerate(["2025-01-18", "2025-01-25"])
        for location in ("01", "02")
        for week in pd.date_range("2025-01-04", as_of, freq="7D").strftime("%Y-%m-%d")
    ],
    columns=["as_of", "location", "target_end_date", "observation"],
)


@pytest.mark.parametrize("partition", ["target_end_date", "location", "as_of"])
def test_a_hubs_partitions_give_what_one_file_gives(store, load_by, tmp_path, partition):
    HUB.to_parquet(tmp_path / "parts", partition_cols=[partition])
    assert "lag_days=4" in load_by.refusal(tmp_path / "parts")
    load_by(tmp_path / "parts", "hubverse", lag_days=4)
    store.ingest("whole", ak.sources.hubverse(HUB, lag_days=4))
    assert vintages(store, "x") == ["2025-01-22", "2025-01-29"]
    pd.testing.assert_frame_equal(store.as_of().history("x"), store.as_of().history("whole"))


def test_a_bad_cell_among_a_hubs_files_is_named_by_its_own_file_and_row(store, tmp_path):
    header = "as_of,location,target_end_date,observation\n"
    write(tmp_path / "in/a.csv", header + "2025-01-22,01,2025-01-11,1")
    write(tmp_path / "in/b.csv", header + "\n2025-01-22,01,2025-01-18,?")
    with pytest.raises(ak.InputError, match=r"row 3 of .*b\.csv, column observation"):
        store.ingest("x", tmp_path / "in")


@pytest.mark.parametrize("dropped", ["2025-01-04", "2025-01-11", "2025-01-18"])
@pytest.mark.parametrize("order", [[0, 1], [1, 0], []], ids=["forwards", "backwards", "at once"])
def test_a_week_that_a_hubs_later_version_drops_is_withdrawn(store, tmp_path, dropped, order):
    hub = HUB.replace({"as_of": {"2025-01-18": "2025-01-22", "2025-01-25": "2025-01-29"}})
    hub = hub.query("not (as_of == '2025-01-29' and location == '01' and target_end_date == @dropped)")
    versions = [version for _, version in hub.groupby("as_of")]
    for part in [versions[at] for at in order] or [hub]:
        store.ingest("x", part)
    assert dropped in series(store, "x", "2025-01-28", location="01")
    assert set(series(store, "x", location="02")) - set(series(store, "x", location="01")) == {dropped}


def test_a_hubs_version_leaves_other_locations_and_older_seasons_alone(store, load_by, tmp_path):
    text = """as_of,location,target_date,observation
        2025-01-22,01,2025-01-04,1
        2025-01-22,01,2025-01-11,2
        2025-01-22,01,2025-01-18,3
        2025-01-22,02,2025-01-18,4
        2025-01-29,01,2025-01-11,2
        2025-01-29,01,2025-01-25,5"""
    load_by(path := write(tmp_path / "time-series.csv", text))
    assert store.as_of().read("x")["value"].tolist() == [1, 2, 5, 4]
    store.ingest("changes", path, snapshot=False)
    assert store.as_of().read("changes")["value"].tolist() == [1, 2, 3, 5, 4]


def test_a_late_fluview_issue_in_another_file_does_not_replace_a_newer_one(store, tmp_path):
    header = "region,epiweek,issue,release_date,wili\n"
    write(tmp_path / "in/a.csv", header + "nat,202001,202001,2020-01-20,5.9")
    write(tmp_path / "in/b.csv", header + "nat,202001,202002,2020-01-17,5.8")
    store.ingest("x", tmp_path / "in")
    assert changes(store, "x", "wili") == [("2020-01-04", "2020-01-17", 5.8)]


QUARTERS = [(2022, 3), (2022, 4), (2023, 1)]
STORED = {"2022-07-01": 3, "2022-10-01": 4, "2023-01-01": 1}


@pytest.mark.parametrize("spelling", ["{}:0{}", "{}:{}", "{}.{}", "{}-{}"])
@pytest.mark.parametrize("header", ["Date,value", "when,GDP_20240125"], ids=["long", "matrix"])
def test_numbered_quarters_are_no_months(store, load_by, tmp_path, spelling, header):
    dating = {"released_at": "2024-01-25"} if "value" in header else {}
    rows = [f"{spelling.format(*quarter)},{quarter[1]}" for quarter in QUARTERS]
    short = write(tmp_path / "short.csv", "\n".join([header, *rows[:2]]))
    assert 'frequency="Q"' in load_by.refusal(short, **dating)
    store.ingest("short", short, frequency="Q", **dating)
    assert list(series(store, "short")) == list(STORED)[:2]
    load_by(write(tmp_path / "long.csv", "\n".join([header, *rows])), **dating)
    assert series(store, "x") == STORED


def test_numbered_months_are_read_once_the_user_says(store, tmp_path):
    store.ingest("x", write(tmp_path / "a.csv", "date,value\n2022:03,3"), frequency="M", delay="1d")
    store.ingest("x", write(tmp_path / "b.csv", "date,value\n2022:04,4"), delay="1d")
    dotted = ak.sources.file(
        write(tmp_path / "c.csv", "date,value\n2022.03,3\n2022.04,4"), date_format="%Y.%m"
    )
    store.ingest("y", dotted, delay="1d")
    assert series(store, "x") == series(store, "y") == {"2022-03-01": 3, "2022-04-01": 4}


def test_quarters_that_were_read_as_floats(store, tmp_path):
    rows = [[year + number / 10, number] for year, number in QUARTERS]
    store.ingest("frame", pd.DataFrame(rows, columns=["period", "value"]), frequency="Q", delay="1d")
    store.ingest(
        "book", workbook(tmp_path / "a.xlsx", A=[["period", "value"], *rows]), frequency="Q", delay="1d"
    )
    assert series(store, "frame") == series(store, "book") == STORED


def test_numbered_quarters_as_releases_are_not_months(store, tmp_path):
    text = "period,released_at,value\n2021Q1,2022:03,1\n2021Q1,2022:04,2\n"
    with pytest.raises(ak.InputError, match="quarters or months"):
        store.ingest("x", write(tmp_path / "a.csv", text))
    store.ingest("x", write(tmp_path / "a.csv", text + "2021Q1,2023:01,3"))
    assert vintages(store, "x") == ["2022-09-30", "2022-12-31", "2023-03-31"]
