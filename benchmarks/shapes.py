"""One query on data of many shapes, against the release and tuned Polars, to show where the engine is weakest.

The query is a daily series' latest value, its lag, its 12-day change and its 6-day mean. Each shape changes
one thing in the plain one: 2,000 entities of 1,000 days, a tenth of the values revised, and 500,000 decisions.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.command import main
from benchmarks.packed import ENTITY, KEY, SortedDecisions, day, ever_newest, gather, pack
from benchmarks.row import Data, Row
from benchmarks.tools import DAY, beside, on_decisions, scaled, training_frame, write, write_decisions
from benchmarks.workloads.revised import LAGS, four_features, from_lags

END = np.datetime64("2025-01-01")


@dataclass(frozen=True)
class Shape:
    work: str
    entities: int = 2_000
    days: int = 1_000
    decisions: int = 500_000
    revised: float = 0.1
    nulls: float = 0.0
    text_keys: bool = False
    instants: bool = False
    discontinued: bool = False


SHAPES = {
    "plain": Shape("2,000 entities of 1,000 days"),
    "long": Shape("100 entities of 20,000 days", entities=100, days=20_000),
    "short": Shape("100,000 entities of 20 days", entities=100_000, days=20),
    "sparse": Shape("5,000 decisions", decisions=5_000),
    "rarely-revised": Shape("1% of the values revised", revised=0.01),
    "all-revised": Shape("Every value revised", revised=1.0),
    "nulls": Shape("10% of the values null", nulls=0.1),
    "text": Shape("Text keys", text_keys=True),
    "instants": Shape("200 entities, with times to the second", entities=200, instants=True),
    "discontinued": Shape("The column ends halfway, and another goes on", discontinued=True),
}


def generate(shape, folder, scale):
    """A value comes out on the next day, and its revision within a month. A null is never revised."""
    rng = np.random.default_rng(11)
    entities = np.arange(scaled(shape.entities, scale))
    if shape.text_keys:
        entities = np.array([f"ID{number:08}" for number in entities], object)
    days, count = END - DAY * np.arange(shape.days, 0, -1), len(entities) * shape.days
    is_null = rng.random(count) < shape.nulls
    if shape.discontinued:
        is_null |= np.arange(count) % shape.days >= shape.days // 2
    cell = np.arange(count).repeat(1 + ((rng.random(count) < shape.revised) & ~is_null))
    is_revision = np.diff(cell, prepend=-1) == 0
    observed_at = days[cell % shape.days]
    releases = {
        "entity": entities[cell // shape.days],
        "observed_at": observed_at,
        "released_at": observed_at + DAY * (1 + is_revision * rng.integers(1, 31, len(cell))),
        "value": pa.array(rng.normal(100, 1, len(cell)), mask=is_null[cell]),
    }
    if shape.instants:  # Each release comes in the hour before its day, and no decision is made in that hour.
        early = rng.integers(0, 3_600, len(cell)).astype("timedelta64[s]")
        releases["released_at"] = pa.array(releases["released_at"] - early, pa.timestamp("us", "UTC"))
    if shape.discontinued:
        releases["other"] = rng.normal(100, 1, len(cell))
    write(folder / "x.parquet", releases)
    write_decisions(
        folder,
        rng,
        max(scaled(shape.decisions, scale), 100),
        entities,
        days[0],
        END,
        23 * 3_600 * shape.instants,
    )


def ingest(shape, store, folder):
    store.ingest(
        "x", folder / "x.parquet", keys=["entity"], frequency="D", timezone="UTC" if shape.instants else None
    )


def ours(folder, decisions):
    return training_frame(folder, decisions, features=four_features("x", "x.value"))


def with_polars(folder, decisions):
    """There are fewer decisions than releases, so each lag is one sorted as-of join for each decision."""
    half = 2**16  # Two days share the clock's 32 bits.
    rows, asked = pl.read_parquet(folder / "x.parquet").drop_nulls("value"), pl.from_pandas(decisions)
    if rows.schema["entity"] == pl.String:
        names = pl.Enum(rows["entity"].rle().struct.field("value"))
        rows = rows.with_columns(ENTITY.rle_id().cast(pl.Int64))
        asked = asked.with_columns(ENTITY.cast(names).to_physical().cast(pl.Int64))
    if rows.schema["released_at"] != pl.Date:
        rows = rows.with_columns((pl.col("released_at") + pl.duration(hours=1)).dt.date())
    period, released = day("observed_at"), day("released_at")
    rows = (
        rows.lazy().select("value", key=pack(released), cell=pack(period * half + released)).collect().lazy()
    )
    asked = SortedDecisions(asked.select(pack(day("decided_at"))).to_series())
    newest = rows.filter(ever_newest()).select(KEY, anchor=pl.col("cell") // half * half).set_sorted("key")
    # A decision before its entity's first release finds the entity before. It is masked, and kept in order.
    same_entity = ((KEY ^ pl.col("anchor")) < 2**32).fill_null(False)
    at = pl.when(same_entity).then(pl.col("anchor") + KEY % half).otherwise(KEY // 2**32 * 2**32)
    found = (
        asked.keys.lazy().join_asof(newest, on="key").select(same_entity=same_entity, at=at).collect().lazy()
    )
    cells = rows.select("cell", "value").set_sorted("cell")
    is_cell = pl.col("same_entity") & ((pl.col("cell") ^ pl.col("wanted")) < half)
    lags = [
        found.select("same_entity", wanted=pl.col("at") - k * half)
        .set_sorted("wanted")
        .join_asof(cells, left_on="wanted", right_on="cell", check_sortedness=False)
        .select(pl.when(is_cell).then("value").alias(f"lag{k}"))
        for k in LAGS
    ]
    table = pl.concat(pl.collect_all(lags), how="horizontal").select(**from_lags("x"))
    return beside(decisions, gather(table, asked.places))


ROWS = {
    name: Row(
        name,
        shape.work,
        Data(f"shape-{name}", partial(generate, shape), partial(ingest, shape)),
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars)},
    )
    for name, shape in SHAPES.items()
}

if __name__ == "__main__":
    # The workers find each contender by its module's name, which must not be `__main__`.
    from benchmarks import shapes

    sys.exit(main("benchmarks.shapes", __doc__, shapes.ROWS))
