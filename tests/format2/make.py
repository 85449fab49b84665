"""How `store/` was written. It stands for stores in use, so it is never written again.

It holds what format 2 added. The rest of the format is as in `tests/format1`.
"""

import sys

import pandas as pd

import asknown as ak
from tests.tables import table


def make(store):
    lines = """
        user,basket,product,observed_at,released_at,price
        a,1,jam,2020-01-05,2020-01-06,
        a,1,tea,2020-01-05,2020-01-06,3
        a,2,tea,2020-01-20,2020-01-21,4
        a,2,tea,,2020-02-01,"""
    log = {"frequency": "events", "event_id": ["basket", "product"], "since": "2019-01-01"}
    store.ingest("lines", table(lines), keys="user", reported_within="2d", **log)
    store.tag("before-raise")
    late = table("user,basket,product,observed_at,price\na,3,tea,2020-02-01,5")
    store.ingest("lines", late, released_at="2020-03-02", reported_within="30d")

    stock = table("shop,observed_at,units,note\nnorth,2019-12,7,counted\nsouth,2019-12,9,guessed")
    daily = [stock.assign(released_at=day) for day in pd.date_range("2020-01-01", periods=40)]
    store.ingest("stock", pd.concat(daily), keys="shop", snapshot="dataset")
    store.ingest("stock", stock[:1], released_at="2020-03-01")

    rates = pd.DataFrame({"observed_at": ["2019-12"], "rate": [1.5]})
    store.ingest("quiet", rates, released_at="2020-01-01")
    days = iter(pd.date_range("2020-01-02", periods=40))
    store.ingest("quiet", [rates[:0]] * 40, released_at=lambda _: next(days))
    store.ingest("quiet", rates[:0], released_at="2020-03-01")


if __name__ == "__main__":
    make(ak.Store(sys.argv[1]))
