"""How release d6797c4 wrote `store/`, from batches that are refused today. It is never written again."""

import sys

import pandas as pd

import asknown as ak
from tests.tables import table


def make(store):
    future = """
        observed_at,released_at,value
        2020-01,2020-02-10,1
        2020-02,2020-02-10,2"""
    store.ingest("future", table(future), snapshot=True)
    store.ingest("future", table(future).assign(released_at="2202-03-10"), snapshot=True)

    store.ingest("mondays", table("observed_at,value\n2020-03-02,1\n2020-03-09,2"), delay="1d")

    copied = """
        observed_at,released_at,value
        2020-01-01,2020-01-01,1
        2020-02-01,2020-02-01,2"""
    store.ingest("copied", table(copied))

    late = """
        claim,observed_at,released_at,amount
        1,2020-01-05,2020-01-06,100
        2,2020-01-06,2020-03-01,50
        3,2020-01-07,2020-01-08,"""
    log = {"frequency": "events", "event_id": "claim", "since": "2020-01-01", "reported_within": "1d"}
    store.ingest("late", table(late), **log)

    months = pd.DataFrame({"observed_at": pd.period_range("2018-01", periods=20, freq="M"), "note": "whole"})
    days = pd.date_range("2020-01-01", periods=40)
    store.ingest("cut", pd.concat([months.assign(released_at=day) for day in days]), snapshot=True)
    store.ingest("cut", months[:1], released_at="2020-03-01", snapshot=True)


if __name__ == "__main__":
    make(ak.Store(sys.argv[1]))
