"""The features of examples/f1_retirements.py, on 40 copies of the real drivers and constructors.

The peer relies on no result ever being revised, and on the decisions being the whole field of each race.
"""

from functools import partial

import polars as pl
import pyarrow.parquet as pq

from benchmarks.packed import KEY
from benchmarks.row import JOBS, Data, Row
from benchmarks.tools import beside, on_decisions, scaled, training_frame
from examples import f1_retirements

SOURCE = JOBS / "f1"
APART = 10_000


def generate(folder, scale):
    for name, table in f1_retirements.read(SOURCE).items():
        frame = pl.from_arrow(table)
        keys = [key for key in ("driver", "constructor") if key in frame.columns]
        copies = pl.concat(
            frame.with_columns(pl.col(keys) + copy * APART) for copy in range(scaled(40, scale))
        )
        copies.sort(keys[0], "observed_at").write_parquet(folder / f"{name}.parquet", compression="lz4")
    entries = pl.read_parquet(folder / "entries.parquet").sort("released_at")
    decisions = entries.select("driver", "grid", decided_at=pl.col("released_at").cast(pl.Datetime("us")))
    decisions.write_parquet(folder / "decisions.parquet")


def ingest(store, folder):
    f1_retirements.ingest(
        store, {name: pq.read_table(folder / f"{name}.parquet") for name in f1_retirements.TABLES}
    )


def with_polars(folder, decisions):
    def key(entity, day):
        return pl.col(entity) * 2**20 + pl.col(day).cast(pl.Date).cast(pl.Int64)

    def scan(name, entity, **columns):
        table = pl.scan_parquet(folder / f"{name}.parquet")
        return table.select(key=key(entity, "released_at"), **columns).set_sorted("key")

    def newest(asked, table):
        """One sorted key stands for the entity and the day, so a match may be the entity before."""
        values = [name for name in table.collect_schema() if name != "key"]
        joined = asked.join_asof(table, on="key", coalesce=False)
        is_own = pl.col("key_right") // 2**20 == KEY // 2**20
        return joined.with_columns(pl.when(is_own).then(pl.col(name)) for name in values)

    def last(column, count):
        return pl.col(column).cast(pl.Float64).rolling_mean(count, min_samples=1).over("driver")

    asked = (
        pl.from_pandas(decisions)
        .lazy()
        .with_row_index()
        .with_columns(key=key("driver", "decided_at"))
        .sort("key")
    )
    results = scan("results", "driver", retirement_rate=last("retired", 10), form=last("points", 5))
    drivers = newest(asked, results).drop("key_right")
    drivers = newest(drivers, scan("entries", "driver", constructor="constructor")).drop("key_right")
    drivers = drivers.with_columns(key=key("constructor", "decided_at")).sort("key")
    teams = newest(drivers, scan("standings", "constructor", position="position", stated="released_at"))
    is_recent = pl.col("stated").dt.offset_by("1y") >= pl.col("decided_at").cast(pl.Date)
    found = teams.select(
        "index",
        "retirement_rate",
        "form",
        grid_place="grid",
        team_standing=pl.when(is_recent).then("position"),
        rank_in_field=pl.col("form").round(9).rank(descending=True).over("decided_at"),
    )
    found = found.sort("index").drop("index").collect()
    return beside(decisions, {name: found[name].to_numpy() for name in found.columns})


ROWS = [
    Row(
        "f1",
        "Retirements: last races, the team's standing and the rank in the field, for 760,000 entries",
        Data("f1", generate, ingest, SOURCE),
        partial(on_decisions, partial(training_frame, features=f1_retirements.FEATURES)),
        {"Polars": partial(on_decisions, with_polars)},
        must=1,
        is_in_release=False,
    )
]
