"""Four revised monthly datasets: the latest value, its lag, its 12-month change and its 6-month mean.

The tuned peers compute the features once for each release, and join the decisions to those.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl

import asknown as ak
from benchmarks.packed import KEY, SortedDecisions, day, ever_newest, month, pack
from benchmarks.panel import DATASETS, PANEL
from benchmarks.row import Row
from benchmarks.tools import beside, on_decisions, sql, training_frame

LAGS = [0, 1, 2, 3, 4, 5, 12]
SUFFIXES = ("", "_lag", "_change", "_mean")


def features():
    return {name: term for dataset in DATASETS for name, term in four_features(dataset).items()}


def four_features(name, column=None):
    x = ak.col(column or name)
    terms = (x, x.lag(1), x.diff(12), x.rolling(6).mean())
    return {name + suffix: term for suffix, term in zip(SUFFIXES, terms, strict=True)}


def ours(folder, decisions):
    return training_frame(folder, decisions, features=features())


def ours_latest(folder, decisions, datasets=DATASETS):
    return training_frame(folder, decisions, features={name: ak.col(name) for name in datasets})


def latest_by_release(rows, name):
    keyed = rows.select(pack(day("released_at")).alias("key"), pl.col("value").alias(name))
    return keyed.filter(ever_newest()).collect()


def features_by_release(rows, name):
    half = 2**16  # a month and a day share the clock's 32 bits
    period, released = month("observed_at"), day("released_at")
    rows = rows.select(
        "value", cell=pack(period * half + released), release=pack(released * half + period)
    ).collect()
    release, anchor = pl.col("release"), pl.col("anchor")
    states = (
        rows.select(release.sort())
        .lazy()
        .select(key=release // half, anchor=(release // 2**32 * half + release % half).cum_max())
        .filter(KEY.ne_missing(KEY.shift(-1)))
        .select(key=pack(KEY % half, KEY // half), anchor=anchor * half + KEY % half)
        .collect()
        .lazy()
    )
    cells = rows.lazy().select("cell", "value").set_sorted("cell")
    same_cell = (pl.col("cell") ^ pl.col("wanted")) < half
    for k in LAGS:
        states = (
            states.with_columns(wanted=anchor - k * half)
            .set_sorted("wanted")
            .join_asof(cells, left_on="wanted", right_on="cell", check_sortedness=False)
            .with_columns(pl.when(same_cell).then("value").alias(f"lag{k}"))
            .drop("cell", "value")
        )
    return states.select("key", **from_lags(name)).collect()


def from_lags(name):
    lag = {k: pl.col(f"lag{k}") for k in LAGS}
    terms = (lag[0], lag[1], lag[0] - lag[12], sum(lag[k] for k in range(6)) / 6)
    return {name + suffix: term for suffix, term in zip(SUFFIXES, terms, strict=True)}


def with_polars(by_release, folder, decisions):
    asked = SortedDecisions(pl.from_pandas(decisions).select(pack(day("decided_at"))).to_series())

    def of_dataset(name):
        return asked.look_up(by_release(pl.scan_parquet(folder / f"{name}.parquet"), name))

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        parts = list(pool.map(of_dataset, DATASETS))
    return beside(decisions, {name: column for part in parts for name, column in part.items()})


def with_plain_polars(folder, decisions):
    """As it is usually written: an as-of join for the newest period, and one for each lag."""
    known = {"left_on": "day", "right_on": "released_at", "check_sortedness": False}
    asked = pl.from_pandas(decisions).with_row_index("row").with_columns(day=pl.col("decided_at").dt.date())
    asked = asked.sort("entity", "day")
    for name in DATASETS:
        rows = pl.read_parquet(folder / f"{name}.parquet").lazy().with_columns(period=month("observed_at"))
        anchors = rows.sort("entity", "released_at").select(
            "entity", "released_at", anchor=pl.col("period").cum_max().over("entity")
        )
        found = asked.lazy().join_asof(anchors, by="entity", **known).drop("released_at")
        for k in LAGS:
            cells = rows.select("entity", "period", "released_at", pl.col("value").alias(f"lag{k}"))
            found = found.with_columns(period=pl.col("anchor") - k)
            found = found.join_asof(cells, by=["entity", "period"], **known).drop("released_at")
        asked = found.select(*asked.columns, **from_lags(name)).collect()
    return asked.sort("row").drop("row", "day").to_pandas()


LATEST_SQL = """
    SELECT entity, released_at, arg_max(value, observed_at) AS {name}
    FROM '{name}.parquet' GROUP BY entity, released_at
    QUALIFY max(observed_at) = max(max(observed_at)) OVER (
        PARTITION BY entity ORDER BY released_at ROWS UNBOUNDED PRECEDING)
"""

FEATURES_SQL = """
    WITH cells AS MATERIALIZED (
        SELECT entity, year(observed_at) * 12 + month(observed_at) AS period, released_at, value,
            lead(released_at, 1, 'infinity') OVER (
                PARTITION BY entity, observed_at ORDER BY released_at) AS superseded_at
        FROM '{name}.parquet'
    ), states AS (
        SELECT entity, released_at, max(max(period)) OVER (
            PARTITION BY entity ORDER BY released_at ROWS UNBOUNDED PRECEDING) AS anchor
        FROM cells GROUP BY entity, released_at
    )
    SELECT s.entity, s.released_at,
        any_value(value) FILTER (k = 0) AS {name},
        any_value(value) FILTER (k = 1) AS {name}_lag,
        {name} - any_value(value) FILTER (k = 12) AS {name}_change,
        CASE WHEN count(*) FILTER (k < 6) = 6 THEN avg(value) FILTER (k < 6) END AS {name}_mean
    FROM (SELECT *, unnest({lags}) AS k FROM states) s
    JOIN cells c ON c.entity = s.entity AND period = anchor - k
        AND c.released_at <= s.released_at AND s.released_at < superseded_at
    GROUP BY s.entity, s.released_at
"""


def with_duckdb(by_release, folder, decisions):
    """A query for each dataset, so that no join has to sort the features of those before it."""
    columns = {}
    for name in DATASETS:
        query = f"""
            SELECT row, s.* EXCLUDE (entity, released_at)
            FROM decisions d ASOF LEFT JOIN ({by_release.format(name=name, lags=LAGS)}) s
                ON d.entity = s.entity AND d.decided_at::DATE >= s.released_at
        """
        columns |= dict(sql(query, folder, decisions).items())
    return beside(decisions, columns)


def floor(folder, decisions):
    for name in DATASETS:
        pl.read_parquet(folder / f"{name}.parquet")
    names = [name + suffix for name in DATASETS for suffix in SUFFIXES]
    return beside(decisions, {name: np.ones(len(decisions)) for name in names})


def peers(polars_by_release, sql_by_release):
    return {
        "Polars": partial(on_decisions, partial(with_polars, polars_by_release)),
        "DuckDB": partial(on_decisions, partial(with_duckdb, sql_by_release)),
    }


ROWS = [
    Row(
        "panel",
        "Revised panel: 9.6M rows, 2M decisions, 16 features",
        PANEL,
        partial(on_decisions, ours),
        peers(features_by_release, FEATURES_SQL) | {"plain Polars": partial(on_decisions, with_plain_polars)},
        must=2,
        aim=4,
        memory_bound=True,
        floor=partial(on_decisions, floor),
    ),
    Row(
        "latest",
        "The same, latest only",
        PANEL,
        partial(on_decisions, ours_latest),
        peers(latest_by_release, LATEST_SQL),
        memory_bound=True,
    ),
]
