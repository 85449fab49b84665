"""An audit of 1M rows by 10 features, beside the time that it takes to build them.

python -m benchmarks.audit [--scale 1.0] [--repeats 3]
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import asknown as ak
from benchmarks.panel import DATASETS, entity_ids, revised_releases
from benchmarks.tools import DAY, scaled

sales, costs, staff, stock = map(ak.col, DATASETS)
FEATURES = {
    **{name: ak.col(name) for name in DATASETS},
    "sales_lag": sales.lag(1),
    "costs_change": costs.diff(12),
    "staff_mean": staff.rolling(6).mean(),
    "stock_growth": stock.pct_change(3),
    "sales_mean": sales.rolling(3).mean(),
    "margin": sales - costs,
}


def generate(folder: str, scale: float) -> pd.DataFrame:
    rng, count = np.random.default_rng(1), scaled(1_000_000, scale)
    entities = entity_ids(rng, scaled(20_000, scale))
    for name in DATASETS:
        ak.Store(folder).ingest(name, pa.table(revised_releases(rng, entities)), keys="entity", frequency="M")
    days = np.datetime64("2016-03-01") + DAY * rng.integers(0, 1000, count)
    return pd.DataFrame({"entity": rng.choice(entities, count), "decided_at": days.astype("M8[us]")})


def tables(folder: str, decisions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    view, names = ak.Store(folder).as_of(), list(FEATURES)
    training = view.training_set(decisions, FEATURES)
    honest = training.to_pandas()
    month_on = decisions.assign(decided_at=decisions["decided_at"] + pd.Timedelta(days=31))
    early = view.training_set(month_on, FEATURES).to_pandas()[names]
    by_date = {name: expression.exact(0, gaps="drop") for name, expression in FEATURES.items()}
    planted = np.random.default_rng(2).random(early.shape) < 0.01
    return {
        "honest": honest,
        "all from the newest vintage": training.with_hindsight().to_pandas(),
        "all joined by date": view.training_set(decisions, labels=by_date).to_pandas(),
        "1% of cells read a month early": decisions.join(honest[names].mask(planted, early)),
        "all read a month early": decisions.join(early),
    }


def best(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        decisions = generate(folder, options.scale)
        # Each run opens the store afresh, so that nothing is cached.
        build, _ = best(
            lambda: ak.Store(folder).as_of().training_set(decisions, FEATURES).to_pandas(), options.repeats
        )
        print(f"Building {len(decisions):,} rows by {len(FEATURES)} features: {build:.2f} s\n")
        print("| table | audit | times the build | cells that differ | leaks | stale | unexplained |")
        print("|---|---|---|---|---|---|---|")
        for name, table in tables(folder, decisions).items():
            seconds, audit = best(
                lambda t=table: ak.Store(folder).as_of().audit(t, FEATURES), options.repeats
            )
            counts = (audit.differences, audit.leaks, *audit.counts[["stale", "unexplained"]].sum())
            cells = " | ".join(f"{count:,}" for count in counts)
            print(f"| {name} | {seconds:.2f} s | {seconds / build:.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
