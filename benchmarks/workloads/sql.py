"""One entity's series as of a cutoff, in SQL, from a newly opened store or database."""

import duckdb
import numpy as np
import pandas as pd

import asknown as ak
from benchmarks import panel
from benchmarks.row import Data, Row
from benchmarks.tools import scaled, write

CUTOFF = "2018-12-31"
OURS = "SELECT observed_at, value FROM sales WHERE entity = $entity ORDER BY observed_at"
PLAIN = f"""
    SELECT observed_at, arg_max(value, released_at) AS value FROM read_parquet($file)
    WHERE entity = $entity AND released_at <= '{CUTOFF}' GROUP BY observed_at ORDER BY observed_at
"""


def generate(folder, scale):
    rng = np.random.default_rng(10)
    entities = panel.entity_ids(rng, scaled(10_000_000 // panel.ROWS_PER_ENTITY, scale))
    write(folder / "sales.parquet", panel.revised_releases(rng, entities))
    write(folder / "asked.parquet", {"entity": rng.choice(entities, 1)})


def ingest(store, folder):
    store.ingest("sales", folder / "sales.parquet", keys=["entity"], frequency="M")


def asked(folder):
    return {"entity": pd.read_parquet(folder / "asked.parquet")["entity"].item()}


def ours(folder):
    parameters = asked(folder)
    return lambda: ak.Store(folder / "store").as_of(CUTOFF).sql(OURS, parameters)


def with_duckdb(folder):
    parameters = asked(folder) | {"file": str(folder / "sales.parquet")}

    def run():
        with duckdb.connect() as db:
            return db.execute(PLAIN, parameters).df()

    return run


ROWS = [
    Row(
        "sql",
        "`view.sql` with a filter on one key: 10M rows",
        Data("sql", generate, ingest),
        ours,
        {"DuckDB": with_duckdb},
        must=0.3,
        aim=0.8,
        note="DuckDB reads one Parquet file that is sorted by that key, and verifies no checksum.",
    )
]
