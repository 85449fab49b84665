"""The files of whole jobs, and small made-up ones, load as they are or with the options that a refusal names."""

import re
from dataclasses import dataclass, field

import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import series, vintages


@dataclass(frozen=True)
class Case:
    cause: str | None = None
    """What the refusal of the plain path says, if there is one."""
    reading: dict = field(default_factory=dict)
    arguments: dict = field(default_factory=dict)


UNDATED, NOT_NUMBERS = "does not say when", "is not a number"
TODAY = {"released_at": "2026-07-01"}


def records(key, cause=UNDATED, **reading):
    return Case(cause, reading, {"frequency": "records", "keys": [key], **TODAY})


PURCHASES = {
    "rename": {"transaction_timestamp": "observed_at"},
    "keys": ["household_id"],
    "frequency": "events",
    "event_id": ["basket_id", "product_id"],
    "since": "2017-01-01",
    "reported_within": "1d",
    "timezone": "UTC",
    "delay": "1h",
}
CASES = {
    "faults/FRED-QD_2022m06.csv": Case(),
    "faults/dbt_snapshot.csv": Case(),
    "faults/epidata_v5.csv": Case(),
    "faults/eurostat.tsv": Case(),
    "faults/eurostat_labels.csv": Case(),
    "faults/ons_headers.xlsx": Case("no date that we can read", {"date_format": "%b-%y"}),
    "faults/proxy_statement.json": Case(),
    "faults/qd_letter_case": Case(),
    "faults/quarters_like_months.csv": Case(),
    "faults/releases_in_columns.csv": Case(UNDATED, arguments=TODAY),
    "faults/row_numbers": Case(UNDATED, arguments={"released_at": lambda path: path.stem[2:]}),
    "faults/two_header_rows.csv": Case(),
    "faults/unfinished_week.csv": Case(),
    "jobs/epidemics/admissions_history.parquet": Case("conflict", arguments={"keys": ["location"]}),
    "jobs/epidemics/doctor_visits_archive.csv.gz": Case(),
    "jobs/epidemics/germany_covid19_hosp.csv.gz": Case(),
    "jobs/f1/constructor_standings.csv": records(
        "constructorStandingsId", NOT_NUMBERS, types={"positionText": "text"}
    ),
    "jobs/f1/constructors.csv": records("constructorId"),
    "jobs/f1/driver_standings.csv": records("driverStandingsId", NOT_NUMBERS, types={"positionText": "text"}),
    "jobs/f1/drivers.csv": records("driverId"),
    "jobs/f1/races.csv": records("raceId", "8 wide", short_rows="pad"),
    "jobs/f1/results.csv": records("resultId", NOT_NUMBERS, types={"positionText": "text", "time": "text"}),
    "jobs/macro/GDPplus_Vintages.xlsx": Case(),
    "jobs/macro/estat_ei_na_q_vtg_filtered_en.csv.gz": Case(),
    "jobs/macro/fred_md_history.parquet": Case(),
    "jobs/macro/swiss_realtime_database.xlsx": Case("each hold a table", {"sheet": "gdp"}),
    "jobs/retail/products.parquet": records("product_id"),
    "jobs/retail/transactions.parquet": Case(UNDATED, arguments=PURCHASES),
    "jobs/sec/CIK0000320193.json.gz": Case(),
    "jobs/sec/CIK0001835632.json.gz": Case(),
    "jobs/sp500/sp500_dataset.csv.gz": Case(UNDATED, arguments={"frequency": "irregular", "delay": "1d"}),
    "jobs/sp500/sp500_ticker_start_end.csv": Case(),
}


@pytest.fixture(scope="module")
def folder(real_data):
    if not all((real_data.parent / name).is_dir() for name in ("jobs", "faults")):
        pytest.skip("the files of whole jobs are not beside this checkout")
    return real_data.parent


def test_no_file_is_left_out(folder):
    assert {folder / name for name in CASES} == {*folder.glob("faults/*"), *folder.glob("jobs/*/*")}


@pytest.mark.parametrize("name", CASES)
def test_a_file_loads_or_its_refusal_names_the_options_that_load_it(store, folder, name):
    case, path = CASES[name], folder / name
    if case.cause:
        with pytest.raises(ak.AsknownError, match=case.cause) as refused:
            store.ingest("x", path)
        named = set(re.findall(r"(\w+)=", str(refused.value)))
        # Keys are asked for only once rows collide, and a reader's refusal comes before those of ingest.
        assert named >= (set(case.reading) or set(case.arguments) - {"keys"} or {"keys"})
    assert store.ingest("x", ak.sources.file(path, **case.reading), **case.arguments).new > 0


def test_gdpplus_is_quarterly_and_dated_by_its_headers(store, folder):
    store.ingest("x", folder / "jobs/macro/GDPplus_Vintages.xlsx")
    assert vintages(store, "x")[:3] == ["2013-08-29", "2013-09-26", "2013-11-07"]
    assert round(series(store, "x")["2025-10-01"], 3) == 1.968


def test_swiss_vintages_are_dated_by_the_upper_header_and_missing_ones_withdraw_nothing(store, folder):
    store.ingest("x", ak.sources.file(folder / "jobs/macro/swiss_realtime_database.xlsx", sheet="inv_constr"))
    assert vintages(store, "x")[:2] == ["2000-05-25", "2000-08-29"]
    assert series(store, "x", "2005-03-31") == series(store, "x", "2004-09-30") != {}


def test_two_large_companies_at_once(store, folder):
    tags = ["Revenues", "NetIncomeLoss", "UnrecognizedTaxBenefits"]
    store.ingest("x", ak.sources.sec_quarters(folder / "jobs/sec", tags=tags))
    tax = series(store, "x", "2013-04-24", cik="320193", tag=tags[2])
    assert tax["2012-07-01"] == 2_062_000_000
    income = pd.Series(series(store, "x", cik="320193", tag=tags[1]))
    assert income["2022-10-01":"2023-07-01"].sum() == 96_995_000_000  # Apple's fiscal 2023
    assert series(store, "x", cik="1835632", tag=tags[1])


def test_flusights_files_are_dated_by_a_lag(store, real_data):
    with pytest.raises(ak.InputError, match="lag_days=4"):
        store.ingest("x", ak.sources.dumps(real_data / "cdc"))
    store.ingest("x", ak.sources.dumps(real_data / "cdc", lag_days=4))
    assert vintages(store, "x") == ["2025-01-29", "2025-02-05", "2025-02-12"]
