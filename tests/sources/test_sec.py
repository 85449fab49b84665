import csv
import json

import pytest

import asknown as ak
from tests.sources.helpers import series, write

FACTS = """start,end,val,fy,fp,form,filed,accn
2021-04-01,2021-06-30,30,2021,Q2,10-Q,2021-08-05,k1
2021-01-01,2021-06-30,50,2021,Q2,10-Q,2021-08-05,k1
2021-04-01,2021-06-30,28,2021,Q2,10-Q/A,2021-09-10,k2
2021-04-01,2021-06-30,27,2022,Q2,10-Q,2022-08-04,k3
2022-04-01,2022-06-30,40,2022,Q2,10-Q,2022-08-04,k3
"""


def company_facts(path, text):
    facts = [
        {k: v for k, v in row.items() if v} | {"val": int(row["val"])}
        for row in csv.DictReader(text.splitlines())
    ]
    tags = {tag: {"units": {"USD": facts}} for tag in ("Revenues", "Costs")}
    return write(path, json.dumps({"cik": 12, "facts": {"us-gaap": tags}}))


@pytest.mark.parametrize("flat", [False, True])
def test_quarters_half_years_and_restatements_do_not_collide(store, tmp_path, flat):
    path = write(tmp_path / "facts.csv", FACTS) if flat else company_facts(tmp_path / "facts.json", FACTS)
    store.ingest("facts", ak.sources.sec_facts(path))
    assert series(store, "facts", "2021-08-31", span="3mo") == {"2021-06-30": 30}
    assert series(store, "facts", "2021-12-31", span="3mo") == {"2021-06-30": 28}
    assert series(store, "facts", "2022-08-31", span="3mo") == {"2021-06-30": 27, "2022-06-30": 40}
    assert series(store, "facts", "2022-08-31", span="6mo") == {"2021-06-30": 50}


def test_spans_of_weeks_are_quarters_and_stubs_are_not(store, tmp_path):
    starts = {"": "instant", "2021-03-28": "3mo", "2021-03-31": "88d", "2020-06-21": "12mo"}
    text = "start,end,val,filed\n" + "".join(
        f"{start},2021-06-26,{n},2021-08-05\n" for n, start in enumerate(starts)
    )
    store.ingest("facts", ak.sources.sec_facts(company_facts(tmp_path / "f.json", text), tags=["Revenues"]))
    frame = store.as_of().read("facts").sort_values("value")
    assert frame["span"].tolist() == list(starts.values())
    assert frame.iloc[0, :4].tolist() == ["12", "us-gaap", "Revenues", "USD"]


def test_an_amendment_on_the_day_of_its_filing_stands(store, tmp_path):
    store.ingest(
        "facts",
        ak.sources.sec_facts(write(tmp_path / "facts.csv", FACTS.replace("2021-09-10", "2021-08-05"))),
    )
    assert series(store, "facts", "2021-08-05", span="3mo") == {"2021-06-30": 28}


def test_an_unknown_tag_is_refused(store, tmp_path):
    with pytest.raises(ak.AsknownError, match="no tag 'Revenue'"):
        store.ingest(
            "facts", ak.sources.sec_facts(company_facts(tmp_path / "f.json", FACTS), tags=["Revenue"])
        )


@pytest.mark.parametrize("cik", ["0000320190", "320190", "320190.0"])
def test_a_cik_is_one_company_however_it_is_spelt(store, tmp_path, cik):
    store.ingest("x", write(tmp_path / "a.csv", f"cik,end,val,filed\n{cik},2021-06-30,1,2021-08-05"))
    assert store.as_of().read("x")["cik"].tolist() == ["320190"]
