"""Every publisher's file loads or is refused for its known cause, and gives the published answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import asknown as ak
from tests.sources.helpers import changes, day, series, vintages

VINTAGES = {
    "alfred/UNRATE.parquet": 797,
    "alfred/GDPC1_2_Vintages_Starting_1991_12_04.txt": 352,
    "alfred/OPHNFB_2.xlsx": 428,
    "fred_api/GDP_all_releases.json": 393,
    "fred_api/GDP_initial_release.json": 132,
    "philadelphia_fed/employMvMd.xlsx": 734,
    "philadelphia_fed/iptMvMd.xlsx": 759,
    "philadelphia_fed/routputMvQd.xlsx": 725,
    "philadelphia_fed/ROUTPUTQvQd.xlsx": 242,
    "fred_md/*.csv": 3,
    "fred_qd/*.csv": 2,
    "fred_api/GDP_realtime_end_2019-01-01.json": None,
    "resaved/Real Output.csv": None,
    "sec/snow_facts.json": None,
}
REFUSALS = {
    "fred/*.csv": "no release dates",
    "resaved/DGS10.xls": "no release dates",
    "cdc/*.csv": "last week that it covers",
    "hubverse/time-series.csv": r"row \d+.*row \d+",
    "fred_api/GDP_vintagedates.json": "holds no values",
    "nber/cycle_dates.csv": "does not say when",
    "philadelphia_fed/routput_first_second_third.xlsx": "does not say when",
}


@pytest.fixture(scope="module")
def loaded(real_data, tmp_path_factory):
    """Loads a file with no options, once, into a store of its own as `x`."""
    stores = {}

    def load(pattern):
        if pattern not in stores:
            stores[pattern] = ak.Store(tmp_path_factory.mktemp("real"))
            stores[pattern].ingest("x", real_data / pattern)
        return stores[pattern]

    return load


def first_value(store, expression, cutoff=None):
    frame = store.as_of(cutoff).read({"value": expression}).dropna()
    return dict(zip(map(day, frame["observed_at"]), frame["value"], strict=True))


def test_no_file_is_left_out(real_data):
    covered = {path for pattern in (*VINTAGES, *REFUSALS) for path in real_data.glob(pattern)}
    assert covered == set(real_data.glob("*/*"))


@pytest.mark.parametrize("pattern", [pattern for pattern, count in VINTAGES.items() if count])
def test_a_file_loads_with_no_options_and_all_its_vintages(loaded, pattern):
    assert len(vintages(loaded(pattern), "x")) == VINTAGES[pattern]


@pytest.mark.parametrize("pattern", REFUSALS)
def test_a_file_that_could_leak_or_conflicts_is_refused(store, real_data, pattern):
    for path in real_data.glob(pattern):
        with pytest.raises(ak.AsknownError, match=REFUSALS[pattern]):
            store.ingest("x", path)
    assert "x" not in store


def test_unemployment_as_first_published(loaded):
    store = loaded("alfred/UNRATE.parquet")
    assert series(store, "x", "2020-05-08")["2020-04-01"] == 14.7
    assert "2020-04-01" not in series(store, "x", "2020-05-07")
    assert "2025-10-01" not in series(store, "x")


def test_growth_inside_one_vintage_of_a_rebased_series(loaded):
    store = loaded("alfred/GDPC1_2_Vintages_Starting_1991_12_04.txt")
    growth = first_value(store, ak.col("x").pct_change(1), "2009-01-30")["2008-10-01"]
    assert round(100 * ((1 + growth) ** 4 - 1), 2) == -3.80


def test_first_releases_and_vintage_dates_are_freds_own(loaded, real_data):
    store = loaded("fred_api/GDP_all_releases.json")
    assert first_value(store, ak.col("x").nth_release(1)) == series(
        loaded("fred_api/GDP_initial_release.json"), "x"
    )
    assert (
        vintages(store, "x")
        == json.loads((real_data / "fred_api/GDP_vintagedates.json").read_text())["vintage_dates"]
    )
    until_2019 = [row for row in changes(store, "x") if row[1] <= "2019-01-01"]
    assert changes(loaded("fred_api/GDP_realtime_end_2019-01-01.json"), "x") == until_2019


def test_payrolls_as_first_published_in_a_tenth_of_the_rows(loaded, tmp_path_factory):
    store = loaded("philadelphia_fed/employMvMd.xlsx")
    assert first_value(store, ak.col("x").diff(1).nth_release(1))["2008-11-01"] == -533
    stored = sum(pq.read_metadata(file).num_rows for file in Path(store.path).rglob("*.parquet"))
    assert 0 < stored < store.as_of().vintages("x").count().sum() / 10


def test_first_second_and_third_releases_are_the_philadelphia_feds_own(loaded, real_data):
    store = loaded("philadelphia_fed/routputMvQd.xlsx")
    path = real_data / "philadelphia_fed/routput_first_second_third.xlsx"
    published = pd.read_excel(path, "DATA", header=4, index_col=0, engine="openpyxl")
    agree, differ = 0, []
    for n, column in enumerate(["First", "Second", "Third"], 1):
        ours = first_value(store, ak.col("x").pct_change(1).nth_release(n))
        assert "1965-07-01" not in ours
        for quarter, theirs in published[column].dropna().items():
            if (period := day(pd.Period(quarter.replace(":", "")).start_time)) in ours:
                if np.isclose(100 * ((1 + ours[period]) ** 4 - 1), theirs, atol=1e-3):
                    agree += 1
                else:
                    differ.append((quarter, column))
    assert (agree, differ) == (713, [("1995:Q4", "Second")])


def test_a_resaved_matrix_agrees_with_its_workbook(loaded):
    resaved = changes(loaded("resaved/Real Output.csv"), "x")
    last = max(release for _, release, _ in resaved)
    assert resaved == [
        row for row in changes(loaded("philadelphia_fed/ROUTPUTQvQd.xlsx"), "x") if row[1] <= last
    ]


@pytest.mark.parametrize(
    ("name", "frequency", "first"),
    [
        ("fred/GS10.csv", "M", 2.83),
        ("fred/TB3MS.csv", "M", 0.72),
        ("fred/ICSA.csv", "W-SAT", 208000),
        ("resaved/DGS10.xls", "Q", 4.01629),
    ],
)
def test_a_plain_download_loads_once_it_is_dated(store, real_data, name, frequency, first):
    store.ingest("x", real_data / name, released_at="2026-07-01")
    assert store.describe("x").spec.frequency == frequency
    assert next(iter(series(store, "x").values())) == pytest.approx(first)


@pytest.mark.parametrize(
    ("folder", "skipped", "cutoff"), [("fred_md", [1], "2025-11-30"), ("fred_qd", [1, 2], "2025-11-30")]
)
def test_a_snapshot_reads_back_as_its_file(loaded, real_data, folder, skipped, cutoff):
    (path,) = (real_data / folder).glob("2025-11*")
    expected = pd.read_csv(path, skiprows=skipped, index_col=0).dropna(how="all")
    frame = loaded(f"{folder}/*.csv").as_of(cutoff).read("x")
    np.testing.assert_allclose(frame[expected.columns].to_numpy(float), expected.to_numpy(float), rtol=1e-12)


def test_the_hubs_conflicts_are_settled_only_on_request(store, real_data):
    store.ingest("x", real_data / "hubverse/time-series.csv", on_conflict="last")
    assert len(vintages(store, "x")) == 12
    assert store.as_of().read("x")["location"].nunique() == 77
    assert "2026-01-07" in store.describe("x").assumptions[0]


def test_the_cdcs_snapshots_load_once_they_are_dated(store, real_data):
    releases = {
        path.name: pd.Timestamp(path.stem[-10:]) + pd.Timedelta(days=4)
        for path in (real_data / "cdc").iterdir()
    }
    store.ingest("x", real_data / "cdc", released_at=releases, snapshot="dataset")
    assert max(series(store, "x", "2025-02-04", location="01")) == "2025-01-25"
    assert max(series(store, "x", "2025-02-05", location="01")) == "2025-02-01"


def test_a_companys_restatements_are_revisions(store, real_data):
    store.ingest("x", ak.sources.sec_facts(real_data / "sec/snow_facts.json"))
    history = store.as_of().history("x")
    assert (history.groupby(["taxonomy", "tag", "unit", "span", "observed_at"]).size() > 1).sum() == 55
