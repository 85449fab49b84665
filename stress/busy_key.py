"""A log is keyed by its terminals, one of which has a tenth of the events, and is read at each payment."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import asknown as ak
from stress.memory import measure_apart

EVENTS, DECISIONS, LIMIT = 10_000_000, 1_000_000, 512_000_000
START, HOUR = np.datetime64("2024-01-01", "us"), np.timedelta64(1, "h")
APART = np.timedelta64(3, "s")
AT_TERMINAL = ak.col("payments.amount").keyed_by("terminal")
FEATURES = {
    "count": AT_TERMINAL.rolling("30d").count(),
    "mean": AT_TERMINAL.rolling("30d").mean(),
    "median": AT_TERMINAL.rolling("30d").median(),
}


def run(folder):
    """Whether the query stayed within the limit, beyond what Python and the libraries take when idle."""
    measured = {step: measure_apart(step, Path(folder), LIMIT) for step in (_load, _idle, _train, _check)}
    (seconds, peak), idle = measured[_train], measured[_idle][1]
    print(f"{EVENTS:,} events, a tenth at one terminal: {seconds:.0f} s, +{(peak - idle) / 1e6:.0f} MB")
    return peak - idle <= LIMIT


def _instants(times):
    return pa.array(times, pa.timestamp("us", "UTC"))


def _load(store, folder):
    random, number = np.random.default_rng(0), np.arange(EVENTS)
    log = {
        "card": random.integers(0, EVENTS // 200, EVENTS),
        "payment": number,
        "observed_at": _instants(START + number * APART),
        "released_at": _instants(START + number * APART),
        "terminal": np.where(number % 10 == 0, 0, random.integers(1, EVENTS // 100, EVENTS)),
        "amount": random.lognormal(3, 1, EVENTS).round(2),
    }
    pq.write_table(pa.table(log), folder / "payments.parquet")
    rows = np.sort(random.choice(EVENTS, DECISIONS, replace=False))
    decisions = {"decided_at": log["released_at"].take(rows), "terminal": log["terminal"][rows]}
    pq.write_table(pa.table(decisions), folder / "decisions.parquet")
    options = {"frequency": "events", "event_id": "payment", "since": "2024-01-01", "reported_within": "1h"}
    ak.Store(store.path).ingest("payments", folder / "payments.parquet", keys="card", **options)


def _idle(store, folder):
    store.as_of().describe("payments")


def _train(store, folder):
    decisions = pq.read_table(folder / "decisions.parquet")
    store.as_of().training_set(decisions, FEATURES).to_parquet(folder / "training.parquet")


def _check(store, folder):
    busy = [("terminal", "=", 0)]
    last = pq.read_table(folder / "training.parquet", filters=busy).to_pandas().iloc[-1]
    log = pq.read_table(folder / "payments.parquet", filters=busy).to_pandas()
    month = log["observed_at"].between(last["decided_at"] - 720 * HOUR, last["decided_at"], "right")
    np.testing.assert_allclose(last[list(FEATURES)].astype(float), log["amount"][month].agg(list(FEATURES)))
