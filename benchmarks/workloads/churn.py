"""The features of `examples/churn.py`, each Monday for each household that bought something in 90 days.

The peers rely on each line being out as it happens: they first reduce the lines to one row a basket.
"""

from functools import partial

import pandas as pd
import polars as pl

import asknown as ak
from benchmarks.row import JOBS, Data, Row
from benchmarks.tools import beside, on_decisions, scaled, sql, training_frame, write

SOURCE = JOBS / "retail"
DAY = 86_400_000_000


def example():
    """The example is imported late, since the release's environment cannot build its features."""
    from examples import churn

    return churn


def generate(folder, scale):
    """The scale sets the share of the households, up to all of them."""
    purchases, products = example().read(SOURCE)
    households = purchases["household"].unique()
    purchases = purchases[purchases["household"].isin(households[: scaled(len(households), scale)])]
    write(folder / "purchases.parquet", dict(purchases.sort_values(["household", "line"]).items()))
    write(folder / "products.parquet", dict(products.items()))
    visits = purchases[["household", "observed_at"]].drop_duplicates()
    active = [
        visits[visits["observed_at"].between(day - pd.Timedelta(days=90), day, "right")].assign(
            decided_at=day
        )
        for day in example().MONDAYS.as_unit("us")
    ]
    write(
        folder / "decisions.parquet",
        dict(pd.concat(active)[["household", "decided_at"]].drop_duplicates().items()),
    )


def ingest(store: ak.Store, folder):
    example().load(store, folder / "purchases.parquet", folder / "products.parquet")


def ours(folder):
    features = example().FEATURES
    return on_decisions(partial(training_frame, features=features), folder)


def with_polars(folder, decisions):
    groceries = pl.scan_parquet(folder / "products.parquet").filter(department="GROCERY").collect()["product"]
    spent, time, age = pl.col("spent"), pl.col("observed_at").dt.epoch("us"), pl.col("age")
    baskets = (
        pl.scan_parquet(folder / "purchases.parquet")
        .group_by("household", "basket", time=time)
        .agg(spent.sum(), grocery=(spent * pl.col("product").is_in(groceries.implode())).sum())
        .with_columns(oldest=pl.col("time").min().over("household"))
    )
    asked = (
        pl.from_pandas(decisions)
        .lazy()
        .with_row_index("row")
        .with_columns(now=pl.col("decided_at").dt.epoch("us"))
    )
    table = (
        asked.join(baskets, on="household")
        .with_columns(age=pl.col("now") - pl.col("time"))
        .filter(age.is_between(0, 90 * DAY, "left"))
        .group_by("row")
        .agg(
            recency=age.min() / DAY,
            tenure=(pl.col("now") - pl.col("oldest")).first() / DAY,
            baskets=pl.col("basket").n_unique(),
            grocery_share=pl.col("grocery").sum() / spent.sum(),
            trend=(spent * (2 * (age < 30 * DAY) - (age < 60 * DAY).cast(pl.Int32))).sum(),
        )
    )
    return beside(
        decisions, {column.name: column.to_numpy() for column in table.sort("row").drop("row").collect()}
    )


QUERY = f"""
    WITH baskets AS (
        SELECT household, basket, epoch_us(observed_at) AS time, sum(spent) AS spent,
            coalesce(sum(spent) FILTER (department = 'GROCERY'), 0) AS grocery
        FROM 'purchases.parquet' LEFT JOIN 'products.parquet' USING (product) GROUP BY ALL
    ), pairs AS (
        SELECT row, now - time AS age, now - oldest AS tenure, basket, spent, grocery
        FROM (SELECT *, epoch_us(decided_at) AS now FROM decisions) d
        JOIN (SELECT *, min(time) OVER (PARTITION BY household) AS oldest FROM baskets) b
            ON d.household = b.household AND time <= now AND time > now - {90 * DAY}
    )
    SELECT row, min(age) / {DAY} AS recency, any_value(tenure) / {DAY} AS tenure, count(DISTINCT basket) AS baskets,
        sum(grocery) / sum(spent) AS grocery_share,
        sum(CASE WHEN age < {30 * DAY} THEN spent WHEN age < {60 * DAY} THEN -spent ELSE 0 END) AS trend
    FROM pairs GROUP BY row
"""

ROWS = [
    Row(
        "churn",
        "Recency, tenure, distinct baskets, a department's share and a trend: 1.5M real purchase lines",
        Data("churn", generate, ingest, SOURCE),
        ours,
        {"Polars": partial(on_decisions, with_polars), "DuckDB": partial(on_decisions, partial(sql, QUERY))},
        must=1,
        is_in_release=False,
    )
]
