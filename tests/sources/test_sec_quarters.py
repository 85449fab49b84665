import json
from datetime import date, timedelta
from itertools import accumulate

import pandas as pd
import pytest

import asknown as ak
from tests.sources.helpers import changes, series, write

YEAR = """tag,unit,start,end,val,filed
Cash,USD,2021-02-01,2021-04-30,10,2021-06-01
Cash,USD,2021-02-01,2021-07-31,30,2021-09-01
Cash,USD,2021-02-01,2021-10-31,60,2021-12-01
Cash,USD,2021-02-01,2022-01-31,100,2022-03-20
"""


@pytest.fixture
def load(store, tmp_path):
    def load(text, **options):
        store.ingest("q", ak.sources.sec_quarters(write(tmp_path / "facts.csv", text)), **options)
        return store

    return load


def test_a_quarter_is_derived_again_once_both_parts_are_on_the_new_basis(load):
    halved = """Cash,USD,2021-02-01,2021-04-30,5,2022-06-01
        Cash,USD,2021-02-01,2021-07-31,15,2022-09-01
        Cash,USD,2021-02-01,2021-10-31,30,2022-12-01
        Cash,USD,2021-02-01,2022-01-31,50,2023-03-20"""
    store = load(YEAR + halved)
    assert changes(store, "q") == [
        ("2021-01-01", "2021-06-01", 10),
        ("2021-01-01", "2022-06-01", 5),
        ("2021-04-01", "2021-09-01", 20),
        ("2021-04-01", "2022-09-01", 10),
        ("2021-07-01", "2021-12-01", 30),
        ("2021-07-01", "2022-12-01", 15),
        ("2021-10-01", "2022-03-20", 40),
        ("2021-10-01", "2023-03-20", 20),
    ]
    assert "year to date less" in str(store.describe("q").assumptions)


def test_a_restated_year_waits_for_its_nine_months(load):
    repeated = "Cash,USD,2021-02-01,2021-10-31,60,2022-12-01\n"
    restated = "Cash,USD,2021-02-01,2022-01-31,50,2023-03-20\n"
    store = load(YEAR + repeated + restated + "Cash,USD,2021-02-01,2021-10-31,60,2023-06-01")
    assert [series(store, "q", day)["2021-10-01"] for day in ("2023-05-31", "2023-06-01")] == [40, -10]


def test_a_reported_quarter_stands_and_a_missing_part_leaves_a_gap(load):
    text = YEAR.replace("2021-07-31,30", "2021-06-15,25") + "Cash,USD,2021-11-01,2022-01-31,41,2022-03-20"
    assert series(load(text), "q") == {"2021-01-01": 10, "2021-10-01": 41}


@pytest.mark.parametrize("name", ["Eps,USD/shares", "Issued,shares", "AverageDebt,USD"])
def test_only_amounts_that_add_up_are_derived(load, name):
    assert series(load(YEAR.replace("Cash,USD", name)), "q") == {"2021-01-01": 10}


def test_balances_are_kept_at_quarter_ends_only(load):
    balances = (
        f"Assets,USD,,2021-{end},{n},2021-06-01\n" for n, end in enumerate(["01-31", "04-30", "05-14"])
    )
    assert series(load(YEAR + "".join(balances)), "q", tag="Assets") == {"2020-10-01": 0, "2021-01-01": 1}


def test_a_note_on_another_span_takes_no_quarter(load):
    text = YEAR + "".join(YEAR.replace("Cash", tag).partition("\n")[2] for tag in "AB")
    text += "Deal,USD,2021-05-09,2021-07-31,7,2021-09-01\nDeal,USD,2021-07-01,2021-09-30,8,2021-09-01\n"
    store = load(text + "".join(f"{tag},USD,2021-05-01,2021-07-31,20,2021-09-01\n" for tag in "AB"))
    assert set(store.as_of().read("q")["tag"]) == {"Cash", "A", "B"}
    assert list(series(store, "q", tag="Cash").values()) == [10, 20, 30, 40]


@pytest.mark.parametrize("weeks", [(13, 13, 13, 13), (12, 12, 12, 16), (16, 12, 12, 12)])
@pytest.mark.parametrize(
    "opens", [date(2016, 12, 31), date(2017, 1, 28), date(2017, 3, 18), date(2017, 9, 3)]
)
def test_years_of_weeks_neither_collide_nor_skip(load, weeks, opens):
    text, amounts = "tag,unit,start,end,val,filed\n", []
    for year in range(7):
        amounts += (lengths := [*weeks[:3], weeks[3] + (year == 4)])
        for so_far in accumulate(lengths):
            end = opens + timedelta(weeks=so_far)
            text += f"Cash,USD,{opens + timedelta(1)},{end},{so_far},{end + timedelta(40)}\n"
        opens = end
    found = series(load(text), "q")
    assert list(found.values()) == amounts
    assert pd.DatetimeIndex(list(found)).equals(pd.date_range(min(found), periods=28, freq="QS"))


def test_two_figures_on_one_day_conflict(load):
    text = YEAR + "Cash,USD,2021-02-01,2022-01-31,101,2022-03-20"
    with pytest.raises(ak.ConflictError, match="Cash USD 2021Q4"):
        load(text)
    assert series(load(text, on_conflict="last"), "q")["2021-10-01"] == 41


def test_a_file_with_no_quarter_is_refused(load):
    with pytest.raises(ak.InputError, match="sec_facts"):
        load("tag,unit,start,end,val,filed\nCash,USD,2021-01-01,2021-12-31,1,2022-02-01")


def test_snowflake(store, real_data):
    tags = "RevenueFromContractWithCustomerExcludingAssessedTax", "NetCashProvidedByUsedInOperatingActivities"
    store.ingest("q", ak.sources.sec_quarters(real_data / "sec/snow_facts.json", tags=tags))
    revenue, cash = (ak.col("q").where(taxonomy="us-gaap", tag=tag, unit="USD") / 1e6 for tag in tags)
    features = {
        "latest": revenue,
        "growth": revenue.pct_change(4) * 100,
        "year": revenue.rolling(4).sum(),
        "cash": cash.rolling(4).sum(),
    }
    decisions = {"cik": "1640147", "decided_at": ["2025-04-15", "2025-06-30"]}
    april, june = store.as_of().training_set(decisions, features).x().round(1).values.tolist()
    assert (april[0], june[1:]) == (986.8, [25.7, 3839.8, 832.7])


def test_later_filings_change_nothing_that_came_before(store, real_data, tmp_path):
    path, cutoff = real_data / "sec/snow_facts.json", "2022-06-30"
    document = json.loads(path.read_text())
    for units in (tag["units"] for tags in document["facts"].values() for tag in tags.values()):
        units |= {unit: [fact for fact in facts if fact["filed"] <= cutoff] for unit, facts in units.items()}
    store.ingest("then", ak.sources.sec_quarters(write(tmp_path / "then.json", json.dumps(document))))
    store.ingest("now", ak.sources.sec_quarters(path))
    then = store.as_of().history("then")
    assert len(then) > 1000
    pd.testing.assert_frame_equal(store.as_of(cutoff).history("now"), then)


def filings(path, cik, **tags):
    """Each tag's facts are (start, end, value, filed, form, accession number)."""
    names = "start", "end", "val", "filed", "form", "accn"
    facts = {
        tag: {"units": {"USD": [dict(zip(names, f, strict=True)) for f in rows]}}
        for tag, rows in tags.items()
    }
    return write(path, json.dumps({"cik": cik, "facts": {"us-gaap": facts}}))


def steady_growth():
    """Fourth quarters are filed only as part of their years."""
    for quarter in pd.period_range("2019Q1", "2021Q4", freq="Q"):
        level, end = 1000 * 1.1 ** (quarter.year - 2019), quarter.end_time.date()
        filed, to_date = str(end + timedelta(40)), level * sum(range(1, quarter.quarter + 1))
        yield f"{quarter.year}-01-01", str(end), to_date, filed, "10-Q", filed
        if quarter.quarter in (2, 3):
            yield str(quarter.start_time.date()), str(end), level * quarter.quarter, filed, "10-Q", filed


def test_a_plain_path_gives_quarters_so_that_four_lags_are_a_year(store, load_by, tmp_path):
    load_by(filings(tmp_path / "a.json", 1, Revenues=steady_growth()))
    growth = store.as_of().read({"growth": ak.col("x").pct_change(4)})["growth"].dropna()
    assert growth.tolist() == pytest.approx([0.1] * 8)


def test_a_plain_path_adds_to_a_dataset_of_facts_as_filed(store, load_by, tmp_path):
    load_by(filings(tmp_path / "a.json", 1, Revenues=list(steady_growth())[:3]), "sec_facts")
    load_by(filings(tmp_path / "a.json", 1, Revenues=steady_growth()))
    assert len(series(store, "x", span="12mo")) == 3


@pytest.mark.parametrize("form", ["DEF 14A", "PRE 14A", "DEFR14A", "424B2"])
def test_only_financial_statements_restate_a_figure(store, tmp_path, form):
    income = [
        ("2023-01-01", "2023-09-30", 60_000_000, "2023-11-03", "10-Q", "a"),
        ("2023-01-01", "2023-12-31", 100_000_000, "2024-02-23", "10-K", "b"),
        ("2023-01-01", "2023-12-31", 100_000, "2024-04-10", form, "c"),
    ]
    path = filings(tmp_path / "a.json", 7, NetIncomeLoss=income, Pay=income[2:])
    store.ingest("quarters", path)
    store.ingest("facts", ak.sources.sec_facts(path))
    assert changes(store, "quarters") == [("2023-10-01", "2024-02-23", 40_000_000)]
    years = store.as_of().read("facts", keys={"span": "12mo"})
    assert years[["tag", "value"]].values.tolist() == [["NetIncomeLoss", 100_000_000], ["Pay", 100_000]]


@pytest.mark.parametrize("reader", ["sec_quarters", "sec_facts"])
@pytest.mark.parametrize("step", [1, -1])
def test_of_two_filings_on_one_day_the_later_stands(store, load_by, tmp_path, reader, step):
    facts = [
        ("2013-01-01", "2013-03-31", 2100, "2013-04-24", "10-Q", "0001193125-13-168288"),
        ("2013-01-01", "2013-03-31", 2062, "2013-04-24", "8-K", "0001193125-13-170623"),
    ]
    load_by(filings(tmp_path / "a.json", 1, Tax=facts[::step]), reader)
    assert list(series(store, "x").values()) == [2062]


def test_a_start_that_is_a_day_off_gives_way_to_the_usual_one(load):
    store = load(
        YEAR + "Debt,USD,2021-02-01,2021-04-30,1,2021-06-01\nCash,USD,2021-02-02,2021-04-30,9,2021-06-01"
    )
    assert series(store, "q", tag="Cash")["2021-01-01"] == 10


@pytest.mark.parametrize("reader", ["sec_quarters", "sec_facts"])
def test_a_tag_need_not_be_used_by_every_company(store, load_by, tmp_path, reader):
    facts = list(steady_growth())
    write(tmp_path / "in/fund.json", json.dumps({"cik": 3, "facts": {}}))
    filings(tmp_path / "in/a.json", 1, Revenues=facts, Costs=facts)
    other = filings(tmp_path / "in/b.json", 2, Sales=facts, Costs=facts)
    assert "no tag 'Revenue'," in load_by.refusal(tmp_path / "in", reader, tags=["Revenue", "Sales"])
    load_by(tmp_path / "in", reader, tags=["Revenues", "Sales"])
    load_by(other, reader, tags=["Revenues"])
    found = store.as_of().read("x")[["cik", "tag"]].drop_duplicates()
    assert found.values.tolist() == [["1", "Revenues"], ["2", "Sales"]]


def test_filings_in_files_of_their_own_give_the_same_quarters(store, tmp_path):
    header, *rows = YEAR.splitlines()
    for number, row in enumerate(rows):
        write(tmp_path / f"in/{number}.csv", f"{header}\n{row}")
    store.ingest("q", tmp_path / "in")
    assert list(series(store, "q").values()) == [10, 20, 30, 40]
