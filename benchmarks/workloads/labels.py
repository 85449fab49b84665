"""`exact(3)` and `any_within(12)` of a revised 0/1 outcome, each with the time it became known.

Every entity reports every month in order, so the peers need no rule for gaps.
"""

from functools import partial

import polars as pl

import asknown as ak
from benchmarks.packed import KEY, gather, month, pack
from benchmarks.panel import PANEL
from benchmarks.row import Row
from benchmarks.tools import beside, on_decisions, sql, training_frame

CUTOFF = "2018-12-31"


def ours(folder, decisions, features=None):
    distress = ak.col("distress")
    labels = {"later": distress.exact(3), "soon": distress.any_within(12)}
    return training_frame(folder, decisions, CUTOFF, features=features, labels=labels)


def with_polars(folder, decisions):
    value, known_at = pl.col("value"), pl.col("released_at")

    def ahead(months, term):
        """`term` at the row of the last period, if it is there. A row stands for period 1."""
        return pl.when(KEY.shift(1 - months) == KEY + months - 1).then(term.shift(1 - months))

    by_month = (
        pl.scan_parquet(folder / "distress.parquet")
        .filter(known_at <= pl.lit(CUTOFF).str.to_date())
        .select(value, known_at, key=pack(month("observed_at")))
        .filter(KEY.ne_missing(KEY.shift()) | value.ne_missing(value.shift()))
        .filter(KEY.ne_missing(KEY.shift(-1)))
        .select(
            key=KEY - 1,
            later=ahead(3, value).cast(pl.Float64),
            later_known_at=ahead(3, known_at).cast(pl.Datetime("ms")),
            soon=ahead(12, value.rolling_max(12)).cast(pl.Float64),
            soon_known_at=ahead(12, known_at.rolling_max(12)).cast(pl.Datetime("ms")),
        )
        .collect()
    )
    asked = pl.from_pandas(decisions).lazy().select(key=pack(month("decided_at")))
    numbered = by_month.lazy().select("key").with_row_index("found")
    found = asked.join(numbered, on="key", how="left", maintain_order="left").select("found").collect()
    return beside(decisions, gather(by_month.drop("key"), found.to_series()))


QUERY = f"""
    WITH changes AS (
        SELECT * FROM 'distress.parquet' WHERE released_at <= '{CUTOFF}'
        QUALIFY value IS DISTINCT FROM lag(value) OVER (PARTITION BY entity, observed_at ORDER BY released_at)
    ), cells AS (
        SELECT entity, year(observed_at) * 12 + month(observed_at) AS period,
            arg_max(value, released_at) AS value, max(released_at) AS known_at
        FROM changes GROUP BY entity, observed_at
    ), by_month AS (
        SELECT entity, period - 1 AS period,
            lead(value, 2) OVER ahead AS later, lead(known_at, 2) OVER ahead AS later_known_at,
            lead(period, 11) OVER ahead IS NOT NULL AS whole,
            max(value) OVER ahead AS soon, max(known_at) OVER ahead AS soon_known_at
        FROM cells
        WINDOW ahead AS (PARTITION BY entity ORDER BY cells.period ROWS BETWEEN CURRENT ROW AND 11 FOLLOWING)
    )
    SELECT row, later, later_known_at::TIMESTAMP AS later_known_at,
        if(whole, soon, NULL) AS soon, if(whole, soon_known_at::TIMESTAMP, NULL) AS soon_known_at
    FROM decisions d LEFT JOIN by_month m
        ON d.entity = m.entity AND year(decided_at) * 12 + month(decided_at) = m.period
"""

ROWS = [
    Row(
        "labels",
        "`exact(3)` and `any_within(12)`: 2M decisions",
        PANEL,
        partial(on_decisions, ours),
        {"Polars": partial(on_decisions, with_polars), "DuckDB": partial(on_decisions, partial(sql, QUERY))},
        memory_bound=True,
    )
]
