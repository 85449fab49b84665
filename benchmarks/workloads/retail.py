"""A year of real purchase lines: five statistics over 7, 30 and 90 days, each Monday for each household.

The source, 84.51°'s The Complete Journey, has no release times, so each line is out as it happens. The peers
rely on that and on the decisions being at midnight: they first reduce the lines to one row a day.
"""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import asknown as ak
from benchmarks.packed import KEY, day, pack
from benchmarks.row import JOBS, Data, Row
from benchmarks.tools import beside, on_decisions, scaled, sql, training_frame, write

SOURCE = JOBS / "retail" / "transactions.parquet"
SINCE = pd.Timestamp("2017-01-01", tz="UTC")
WINDOWS = (7, 30, 90)
DAY = 86_400_000_000


def generate(folder, scale):
    """The scale sets the share of the households, up to all of them."""
    lines = pd.read_parquet(SOURCE).sort_values(["household_id", "transaction_timestamp"])
    households = lines["household_id"].unique()
    households = households[: scaled(len(households), scale)]
    lines = lines[lines["household_id"].isin(households)]
    times = lines["transaction_timestamp"].dt.tz_localize("UTC").dt.as_unit("us")
    purchases = {
        "entity": lines["household_id"],
        "line": np.arange(len(lines)),
        "observed_at": times,
        "released_at": times,
        "sales": lines["sales_value"],
        "discount": lines["retail_disc"],
    }
    write(folder / "purchases.parquet", purchases)
    mondays = pd.date_range(SINCE + pd.Timedelta(days=max(WINDOWS)), times.max(), freq="W-MON", unit="us")
    decisions = {"entity": np.tile(households, len(mondays)), "decided_at": mondays.repeat(len(households))}
    write(folder / "decisions.parquet", decisions)


def ingest(store, folder):
    options = {"event_id": "line", "since": SINCE, "reported_within": "1d"}
    store.ingest("purchases", folder / "purchases.parquet", keys=["entity"], frequency="events", **options)


def ours(folder, decisions):
    features = {}
    for n in WINDOWS:
        sales, discount = (ak.col(f"purchases.{name}").rolling(f"{n}d") for name in ("sales", "discount"))
        features |= {
            f"spent_{n}": sales.sum(),
            f"lines_{n}": sales.count(),
            f"mean_{n}": sales.mean(),
            f"largest_{n}": sales.max(),
            f"saved_{n}": discount.sum(),
        }
    return training_frame(folder, decisions, features=features)


def with_polars(folder, decisions):
    """Rolls by a packed key over the days and the decisions together, which needs no `over`."""
    next_midnight = (pl.col("observed_at").dt.epoch("us") + DAY - 1) // DAY
    sales = pl.col("sales")
    days = (
        pl.scan_parquet(folder / "purchases.parquet")
        .group_by(key=pack(next_midnight))
        .agg(spent=sales.sum(), lines=pl.len(), largest=sales.max(), saved=pl.col("discount").sum())
    )
    asked = pl.from_pandas(decisions).lazy().select(key=pack(day("decided_at"))).with_row_index("row")
    rows = days.join(asked, on="key", how="full", coalesce=True).sort(KEY)
    rows = rows.with_columns(
        pl.col("spent", "lines", "saved").fill_null(0), pl.col("largest").fill_null(-np.inf)
    )
    windows, finished = {}, {}
    for n in WINDOWS:
        windows |= {f"{x}_{n}": pl.col(x).rolling_sum_by(KEY, f"{n}i") for x in ("spent", "lines", "saved")}
        windows[f"largest_{n}"] = pl.col("largest").rolling_max_by(KEY, f"{n}i")
        lines = pl.col(f"lines_{n}")
        finished[f"mean_{n}"] = pl.when(lines > 0).then(pl.col(f"spent_{n}") / lines)
        finished[f"largest_{n}"] = pl.when(lines > 0).then(f"largest_{n}")
    table = rows.select("row", **windows).drop_nulls("row").sort("row").with_columns(**finished).drop("row")
    return beside(decisions, {column.name: column.to_numpy() for column in table.collect()})


STATISTICS = """
    coalesce(sum(spent) FILTER (age < {n}), 0) AS spent_{n},
    coalesce(sum(lines) FILTER (age < {n}), 0)::BIGINT AS lines_{n},
    spent_{n} / nullif(lines_{n}, 0) AS mean_{n},
    max(largest) FILTER (age < {n}) AS largest_{n},
    coalesce(sum(saved) FILTER (age < {n}), 0) AS saved_{n}
"""

QUERY = f"""
    WITH days AS (
        SELECT entity, (epoch_us(observed_at) + {DAY - 1}) // {DAY} AS day,
            sum(sales) AS spent, count(*) AS lines, max(sales) AS largest, sum(discount) AS saved
        FROM 'purchases.parquet' GROUP BY ALL
    ), pairs AS (
        SELECT row, today - day AS age, spent, lines, largest, saved
        FROM (SELECT *, epoch_us(decided_at) // {DAY} AS today FROM decisions) d LEFT JOIN days
            ON d.entity = days.entity AND day <= today AND day > today - {max(WINDOWS)}
    )
    SELECT row, {", ".join(STATISTICS.format(n=n) for n in WINDOWS)} FROM pairs GROUP BY row
"""

ROWS = [
    Row(
        "retail",
        "15 windows over 1.5M real purchase lines, weekly for 2,469 households",
        Data("retail", generate, ingest, SOURCE),
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars), "DuckDB": partial(on_decisions, partial(sql, QUERY))},
        must=1.5,
        aim=4,
    )
]
