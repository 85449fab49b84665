"""Shuffled releases from one Parquet file to sorted Parquet. The answer is what can be read back."""

import shutil

import duckdb
import numpy as np
import pyarrow.parquet as pq

import asknown as ak
from benchmarks import panel
from benchmarks.row import Data, Row
from benchmarks.tools import scaled, write

ORDER = ["entity", "observed_at", "released_at"]


def generate(folder, scale):
    rng = np.random.default_rng(7)
    releases = panel.revised_releases(rng, panel.entity_ids(rng, scaled(80_000, scale)))
    order = rng.permutation(len(releases["value"]))
    write(folder / "shuffled.parquet", {name: column[order] for name, column in releases.items()})


def ours(folder):
    shutil.rmtree(folder / "store", ignore_errors=True)

    def run():
        store = ak.Store(folder / "store")
        store.ingest("sales", folder / "shuffled.parquet", keys=["entity"], frequency="M")
        return lambda: store.as_of().history("sales")[[*ORDER, "value"]].sort_values(ORDER)

    return run


def with_duckdb(folder):
    target = folder / "sorted.parquet"
    target.unlink(missing_ok=True)

    def run():
        with duckdb.connect() as db:
            db.execute(
                f"COPY (FROM read_parquet($source) ORDER BY {', '.join(ORDER)}) TO $target (COMPRESSION lz4)",
                {"source": str(folder / "shuffled.parquet"), "target": str(target)},
            )
        return lambda: pq.read_table(target).to_pandas(date_as_object=False)

    return run


ROWS = [
    Row(
        "ingest",
        "Ingest of 9.6M shuffled rows",
        Data("ingest", generate),
        ours,
        {"DuckDB": with_duckdb},
        note="DuckDB's sorted `COPY` checks nothing.",
    )
]
