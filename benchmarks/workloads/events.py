"""Thirty-day sums of payments, as known at each decision.

Most payments are reported within hours, one in twenty days or weeks late, and one in fifty is
corrected. A correction changes the amount, not the time. Some accounts are far busier than others.

The peers treat each release as a change to the sum, which starts at the release and ends when the
payment leaves the window.
"""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import asknown as ak
from benchmarks.packed import ENTITY, KEY, SortedDecisions
from benchmarks.row import Data, Row
from benchmarks.tools import beside, on_decisions, scaled, sql, training_frame, write

SINCE = pd.Timestamp("2023-01-01", tz="UTC")
DAY = 86_400_000_000
YEAR, WINDOW = 365 * DAY, 30 * DAY


def instants(microseconds):
    return SINCE.as_unit("us") + pd.to_timedelta(microseconds.astype("timedelta64[us]"))


def generate(folder, scale):
    rng = np.random.default_rng(8)
    accounts, count = scaled(50_000, scale), scaled(10_000_000, scale)
    activity = rng.lognormal(0, 1, accounts)
    entity = np.arange(accounts).repeat(rng.multinomial(count, activity / activity.sum()))
    observed = np.sort(entity * YEAR + rng.integers(0, YEAR, count)) % YEAR
    delay = rng.exponential(np.where(rng.random(count) < 0.05, 10 * DAY, DAY / 12)).astype(np.int64)
    event = np.arange(count).repeat(1 + (rng.random(count) < 0.02))
    correction = np.diff(event, prepend=-1) == 0
    releases = {
        "entity": entity[event],
        "event_id": observed.argsort().argsort()[event],
        "observed_at": instants(observed[event]),
        "released_at": instants(
            (observed + delay)[event] + correction * rng.integers(1, 40 * DAY, len(event))
        ),
        "amount": rng.lognormal(8, 1, len(event)).astype(np.int64),
    }
    write(folder / "payments.parquet", releases)
    decisions = scaled(1_000_000, scale)
    decided_at = instants(rng.integers(WINDOW, YEAR, decisions))
    write(
        folder / "decisions.parquet",
        {"entity": rng.integers(0, accounts, decisions), "decided_at": decided_at},
    )


def ingest(store, folder):
    options = {"event_id": "event_id", "since": SINCE, "reported_within": "180d"}
    store.ingest("payments", folder / "payments.parquet", keys=["entity"], frequency="events", **options)


def ours(folder, decisions):
    spent = ak.col("payments.amount").rolling("30d").sum()
    return training_frame(folder, decisions, features={"spent": spent})


def with_polars(folder, decisions):
    """Running totals over all accounts: the changes of those before the decision's own cancel out.

    Only the releases that a decision falls before are sorted. The others can start at their payment's time.
    """
    stride = 2 * YEAR
    assert decisions["entity"].max() < 2**63 // stride, "accounts and times must fit one integer"

    def key(clock):
        return ENTITY * stride + (pl.col(clock).dt.epoch("us") - SINCE.value // 1000)

    asked = SortedDecisions(pl.from_pandas(decisions).select(key("decided_at")).to_series())
    amount, event, change = pl.col("amount"), pl.col("event_id"), pl.col("change")
    changes = (
        pl.scan_parquet(folder / "payments.parquet")
        .select(
            key=key("observed_at"),
            released=key("released_at"),
            change=amount - pl.when(event == event.shift()).then(amount.shift()).otherwise(0),
        )
        .filter(pl.col("released") < KEY + WINDOW)
        .set_sorted("key")
    )
    totals = changes.select("key", total=change.cum_sum()).set_sorted("key")
    late = changes.join_asof(asked.keys.lazy(), on="key", strategy="forward", coalesce=False).filter(
        pl.col("key_right") < pl.col("released")
    )
    totals, late = pl.collect_all([totals, late])
    pending = pl.concat([late.select("key", change), late.select(key="released", change=-change)])
    pending = pending.sort("key").select("key", total=change.cum_sum())

    def total(timeline, before=0):
        at = asked.keys.lazy().select(KEY - before).set_sorted("key")
        return at.join_asof(timeline.lazy().set_sorted("key"), on="key").collect()["total"].fill_null(0)

    spent = total(totals) - total(totals, before=WINDOW) - total(pending)
    return beside(decisions, {"spent": spent.rechunk()[asked.places].to_numpy()})


QUERY = f"""
    WITH releases AS NOT MATERIALIZED (
        SELECT entity, event_id, amount, epoch_us(observed_at) AS observed, epoch_us(released_at) AS released
        FROM 'payments.parquet'
    ), undone AS (
        SELECT entity, observed, released,
            -lag(amount) OVER (PARTITION BY event_id ORDER BY released) AS amount
        FROM releases WHERE event_id IN (SELECT event_id FROM releases GROUP BY ALL HAVING count(*) > 1)
    ), changes AS (
        SELECT entity, observed, released, amount FROM releases UNION ALL FROM undone
    ), asked AS (
        SELECT row, entity, epoch_us(decided_at) AS decided, decided // {WINDOW} - unnest([0, 1]) AS bucket
        FROM decisions
    ), sums AS (
        SELECT row, sum(amount)::BIGINT AS spent FROM changes c JOIN asked a
            ON c.entity = a.entity AND observed // {WINDOW} = bucket
            AND observed + {WINDOW} > decided AND released <= decided
        GROUP BY row
    )
    SELECT row, coalesce(spent, 0) AS spent FROM decisions LEFT JOIN sums USING (row)
"""

ROWS = [
    Row(
        "events",
        "30-day sums: 10M events, 1M decisions",
        Data("events", generate, ingest),
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars), "DuckDB": partial(on_decisions, partial(sql, QUERY))},
    )
]
