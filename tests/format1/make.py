"""How `store/` was written. It stands for stores in use, so it is never written again."""

import sys

import asknown as ak
from tests.tables import table


def make(store):
    plain = """
        country,observed_at,released_at,gdp,count,note,final,due
        FR,2020Q1,2020-04-30,1.5,3,flash,False,2020-05-29
        FR,2020Q1,2020-05-29,1.25,4,second,True,
        IT,2020Q1,2020-04-30,-2.0,1,flash,False,2020-05-29"""
    store.ingest("Plain", table(plain).astype({"due": "M8[us]"}), keys="country")
    store.tag("v1.0")
    withdrawal = table(plain).astype({"due": "M8[us]"}).iloc[[2], :3].assign(released_at="2020-06-30")
    store.ingest("Plain", withdrawal.assign(gdp=None, count=None, note=None, final=None, due=None))

    snapshots = """
        id,observed_at,released_at,value
        1,2020-01,2020-02-10,10
        2,2020-01,2020-02-10,20
        1,2020-01,2020-03-10,10
        1,2020-02,2020-03-10,11"""
    for whole in ("dataset", "entity"):
        store.ingest(f"by_{whole}", table(snapshots), keys="id", snapshot=whole)

    records = """
        id,released_at,grade
        a,2020-01-15,BB
        a,2020-06-15,"""
    store.ingest("records", table(records), keys="id", frequency="records")

    events = """
        id,claim,observed_at,released_at,amount
        a,1,2020-01-05,2020-01-07,100
        a,2,2020-01-20,2020-01-21,50
        a,1,2020-01-05,2020-02-01,"""
    log = {"frequency": "events", "event_id": "claim", "since": "2019-01-01", "reported_within": "5d"}
    store.ingest("events", table(events), keys="id", **log)
    store.ingest("events", table(events).iloc[:0, [0, 1, 2, 4]], released_at="2020-12-31")

    instants = """
        observed_at,released_at,load
        2020-03-01T10:00Z,2020-03-01T11:05:00.000001Z,7.5
        2020-03-01T10:00Z,2020-03-01T12:05:00Z,7.75"""
    for row in (0, 1):
        store.ingest("instants", table(instants).iloc[[row]], frequency="h", timezone="Europe/Paris")
    store.compact("instants")

    alfred = """
        realtime_start,realtime_end,date,value
        2020-03-06,2020-04-02,2020-01-01,3.6
        2020-03-06,2020-04-02,2020-02-01,3.5
        2020-04-03,9999-12-31,2020-02-01,3.4"""
    store.ingest("alfred", table(alfred), frequency="M")

    store.ingest("dropped", table("observed_at,value\n2020-01,1"), delay="1d")
    store.tag("before-drop")
    store.drop("dropped")
    store.vacuum(older_than="0s")


if __name__ == "__main__":
    make(ak.Store(sys.argv[1]))
