"""The revised monthly panel that several workloads read.

Each entity reports on its own day of the month. A figure may be revised with the next month's
report and in the two following annual revisions. Some months are never reported, and some come
after later ones. Nothing is withdrawn or forecast, and the peers rely on that.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

import asknown as ak
from benchmarks.row import Data
from benchmarks.tools import DAY, MONTH, scaled, write, write_decisions

DATASETS = ("sales", "costs", "staff", "stock")
MONTHS = np.arange("2015-01", "2019-01", dtype="datetime64[M]")
ROWS_PER_ENTITY = 120


def entity_ids(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.sort(rng.choice(50 * count, count, replace=False))


def revised_releases(rng: np.random.Generator, entities: np.ndarray) -> dict[str, np.ndarray]:
    """Sorted by entity, period and release."""
    count, months = len(entities), len(MONTHS)
    # Months are counted from the first. A report's day is the entity's own, give or take a weekend.
    report_day = rng.integers(0, 25, (count, 1)) + rng.integers(0, 3, (count, months + 36))
    annual_month = rng.integers(5, 10, (count, 1))
    period = np.broadcast_to(np.arange(months), (count, months))
    first = period + 1 + 2 * (rng.random((count, months)) < 0.01)
    next_year = period // 12 * 12 + 12 + annual_month
    report = np.stack([first, first + 1, next_year, next_year + 12], axis=-1)

    # Every first release, and as many revisions as make up the size. The earlier are the likelier.
    rank = rng.random(report.shape) * [0, 1, 1.5, 3]
    rank[rng.random((count, months)) < 0.005] = np.inf
    size = count * ROWS_PER_ENTITY
    entity, period, nth = np.nonzero(rank < np.partition(rank, size, axis=None)[size])
    report = report[entity, period, nth]

    level = 100 * np.exp(rng.normal(0, 1, (count, 1)) + rng.normal(0, 0.03, (count, months)).cumsum(axis=1))
    return {
        "entity": entities[entity],
        "observed_at": MONTHS.astype("datetime64[D]")[period],
        "released_at": (MONTHS[0] + MONTH * report).astype("datetime64[D]")
        + DAY * report_day[entity, report],
        "value": level[entity, period] * rng.normal(1, 0.01, len(entity)),
    }


def outcome_releases(rng: np.random.Generator, entities: np.ndarray) -> dict[str, np.ndarray]:
    """A 0/1 outcome for every month, in order. One in five is stated again, and a tenth of those flip."""
    shape = (len(entities), len(MONTHS))
    first = (MONTHS + MONTH).astype("datetime64[D]") + DAY * rng.integers(0, 28, (len(entities), 1))
    value = rng.random(shape) < 0.03
    released_at = np.stack([first, first + DAY * rng.integers(20, 400, shape)], axis=-1)
    values = np.stack([value, value ^ (rng.random(shape) < 0.1)], axis=-1)
    stated = rng.random((*shape, 2)) < [1, 0.2]
    entity, period, _ = np.nonzero(stated)
    return {
        "entity": entities[entity],
        "observed_at": MONTHS.astype("datetime64[D]")[period],
        "released_at": released_at[stated],
        "value": values[stated].astype(np.int64),
    }


def generate(folder: Path, scale: float) -> None:
    rng = np.random.default_rng(1)
    entities = entity_ids(rng, scaled(20_000, scale))
    for name in DATASETS:
        write(folder / f"{name}.parquet", revised_releases(rng, entities))
    write(folder / "distress.parquet", outcome_releases(rng, entities))
    write_decisions(folder, rng, scaled(2_000_000, scale), entities, "2015-01-01", "2018-12-31")


def ingest(store: ak.Store, folder: Path) -> None:
    for name in (*DATASETS, "distress"):
        store.ingest(name, folder / f"{name}.parquet", keys=["entity"], frequency="M")


PANEL = Data("panel", generate, ingest)
