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


def test_a_restatement_of_either_part_derives_the_quarter_again(load):
    store = load(YEAR + "Cash,USD,2021-02-01,2021-07-31,33,2022-09-01")
    assert changes(store, "q") == [
        ("2021-01-01", "2021-06-01", 10),
        ("2021-04-01", "2021-09-01", 20),
        ("2021-04-01", "2022-09-01", 23),
        ("2021-07-01", "2021-12-01", 30),
        ("2021-07-01", "2022-09-01", 27),
        ("2021-10-01", "2022-03-20", 40),
    ]
    assert "year to date less" in str(store.describe("q").assumptions)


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
