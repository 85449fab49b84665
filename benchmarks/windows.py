"""Times each window and statistic, short and long, on a series and on a log with one busy key.

    python -m benchmarks.windows [--scale 0.25] [WORD]

It prints processor time, so that other work on the machine matters less. WORD picks the rows that hold it.
"""

import argparse
import time

import numpy as np
import pandas as pd

import asknown as ak
from benchmarks.measure import ROOT
from benchmarks.row import Data
from benchmarks.tools import scaled, training_frame, write
from benchmarks.workloads.alpha158 import BARS
from benchmarks.workloads.events import DAY, SINCE, YEAR, instants

STATISTICS = "sum std max median rank first n_unique mode arg_max slope corr".split()  # noqa: SIM905


def generate(folder, scale):
    """One terminal has a tenth of the payments. One in twenty is days late, and there is a decision at each."""
    rng, count = np.random.default_rng(3), scaled(1_000_000, scale)
    entity = rng.integers(1, scaled(2_000, scale), count) * (rng.random(count) > 0.1)
    observed = rng.integers(0, YEAR, count)
    released = instants(observed + rng.integers(0, 5 * DAY, count) * (rng.random(count) < 0.05))
    values = {"amount": rng.lognormal(3, 1, count).round(2), "items": rng.integers(1, 9, count)}
    clocks = {"observed_at": instants(observed), "released_at": released}
    write(folder / "payments.parquet", {"entity": entity, "id": np.arange(count), **clocks, **values})
    write(folder / "decisions.parquet", {"entity": entity, "decided_at": released})


def ingest(store, folder):
    options = {"event_id": "id", "since": SINCE, "reported_within": "5d"}
    store.ingest("payments", folder / "payments.parquet", keys=["entity"], frequency="events", **options)


BUSY = Data("busy", generate, ingest)


def cases():
    """Each has a name, its data, and a function that builds its feature from a length of 1, 10 or 100."""
    close, amount = ak.col("bars.close"), ak.col("payments.amount")
    kinds = {
        "rolling(n)": (BARS, lambda k: close.rolling(6 * k), ak.col("bars.volume")),
        "rolling(time)": (BARS, lambda k: close.rolling(f"{9 * k}d"), ak.col("bars.volume")),
        "events, rolling(n)": (BUSY, lambda k: amount.rolling(3 * k), ak.col("payments.items")),
        "events, rolling(time)": (BUSY, lambda k: amount.rolling(f"{k}d"), ak.col("payments.items")),
    }
    for kind, (data, window, other) in kinds.items():
        for name in STATISTICS:
            arguments = [other] * (name == "corr")
            yield f"{kind}.{name}", data, lambda k, w=window, n=name, a=arguments: getattr(w(k), n)(*a)
    for name in ("mean", "std"):
        yield f"ewm.{name}", BARS, lambda k, n=name: getattr(close.ewm(span=3 * k), n)()
        yield f"events, ewm.{name}", BUSY, lambda k, n=name: getattr(amount.ewm(half_life=f"{k}d"), n)()
    yield "expanding.mean", BARS, lambda k: close.expanding(k).mean()
    yield "filter.rolling(n).mean", BARS, lambda k: close.filter(close > close.lag(1)).rolling(6 * k).mean()
    yield "resample.mean.lag", BARS, lambda k: close.resample("W-FRI").mean().lag(k)
    yield (
        "resample(partial).mean",
        BARS,
        lambda k: close.resample({1: "W-FRI", 10: "Q", 100: "Y"}[k], partial=True).mean(),
    )
    yield "events, filter.age", BUSY, lambda k: amount.filter(amount > k).age()


def seconds(folder, decisions, feature, repeat):
    found = []
    for _ in range(repeat):
        start = time.process_time()
        training_frame(folder, decisions, features={"feature": feature})
        found.append(time.process_time() - start)
    return min(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    print("| | 100 rows | all rows | 10 times as long | 100 times |\n|---|---|---|---|---|")
    for name, data, feature in (case for case in cases() if args.word in case[0]):
        folder = data.prepare(ROOT, args.scale)
        decisions = pd.read_parquet(folder / "decisions.parquet")
        times = [seconds(folder, decisions.iloc[-100:], feature(1), args.repeat)]
        times += [seconds(folder, decisions, feature(k), args.repeat) for k in (1, 10, 100)]
        print(f"| {name} | " + " | ".join(f"{each:.3f} s" for each in times) + " |", flush=True)


if __name__ == "__main__":
    main()
