"""The latest of 20 columns of unrevised, irregular observations under text keys.

Each is published up to five days late, so some come after later ones. No value is null.
"""

from functools import partial

import numpy as np
import polars as pl

import asknown as ak
from benchmarks.packed import ENTITY, SortedDecisions, day, ever_newest, gather, pack
from benchmarks.row import Data, Row
from benchmarks.tools import DAY, beside, on_decisions, scaled, sql, training_frame, write, write_decisions

COLUMNS = [f"x{number:02}" for number in range(20)]
OBSERVATIONS = 300


def generate(folder, scale):
    rng = np.random.default_rng(2)
    codes = rng.choice(16**8, scaled(10_000, scale), replace=False)
    entities = np.array([f"ID{code:08X}" for code in np.sort(codes)], object)
    steps = rng.integers(1, 10, (len(entities), OBSERVATIONS))
    observed_at = np.datetime64("2015-01-01") + DAY * steps.cumsum(axis=1).ravel()
    clocks = {
        "entity": entities.repeat(OBSERVATIONS),
        "observed_at": observed_at,
        "released_at": observed_at + DAY * rng.integers(1, 6, steps.size),
    }
    write(folder / "wide.parquet", clocks | {name: rng.normal(size=steps.size) for name in COLUMNS})
    write_decisions(folder, rng, scaled(2_000_000, scale), entities, "2015-01-01", "2018-12-31")


def ingest(store, folder):
    store.ingest("wide", folder / "wide.parquet", keys=["entity"], frequency="irregular")


def ours(folder, decisions):
    return training_frame(folder, decisions, features={name: ak.col(f"wide.{name}") for name in COLUMNS})


def with_polars(folder, decisions):
    rows = pl.scan_parquet(folder / "wide.parquet")
    clocks = rows.select("entity", "released_at").collect()
    names = pl.Enum(clocks["entity"].rle().struct.field("value"))
    code = ENTITY.cast(names, strict=False).to_physical().cast(pl.Int64).fill_null(len(names.categories))
    keys = pl.from_pandas(decisions).lazy().select(pack(day("decided_at"), code)).collect().to_series()
    timeline = clocks.lazy().select(key=pack(day("released_at"), ENTITY.rle_id().cast(pl.Int64)))
    found = SortedDecisions(keys).find(timeline.with_row_index("found").filter(ever_newest()).collect())
    columns = {}
    for start in range(0, len(COLUMNS), 4):  # a few at a time, to reuse their memory
        columns |= gather(rows.select(COLUMNS[start : start + 4]).collect(), found)
    return beside(decisions, columns)


QUERY = """
    WITH newest AS (
        SELECT entity, released_at, arg_max(file_row_number, observed_at) AS found
        FROM 'wide.parquet' GROUP BY entity, released_at
        QUALIFY max(observed_at) = max(max(observed_at)) OVER (
            PARTITION BY entity ORDER BY released_at ROWS UNBOUNDED PRECEDING)
    ), matched AS (
        SELECT row, found FROM decisions d ASOF LEFT JOIN newest n
            ON d.entity = n.entity AND d.decided_at::DATE >= n.released_at
    )
    SELECT row, COLUMNS('^x') FROM matched LEFT JOIN 'wide.parquet' ON found = file_row_number
"""

ROWS = [
    Row(
        "wide",
        "Unrevised, irregular, text keys: 3M rows, 20 columns, 2M decisions",
        Data("wide", generate, ingest),
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars), "DuckDB": partial(on_decisions, partial(sql, QUERY))},
        memory_bound=True,
    )
]
