"""For the Polars peers: entity and clock in one sorted integer.

Polars joins on such a key several times faster than with `by=`. It holds for ids below 2**31 and
days from 1970 to 2149.
"""

from __future__ import annotations

import numpy as np
import polars as pl

KEY = pl.col("key")
ENTITY = pl.col("entity")


def day(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Date).cast(pl.Int64)


def month(column: str) -> pl.Expr:
    return pl.col(column).dt.year().cast(pl.Int64) * 12 + pl.col(column).dt.month()


def pack(clock: pl.Expr, entity: pl.Expr = ENTITY) -> pl.Expr:
    return entity * 2**32 + clock


def ever_newest() -> pl.Expr:
    """Of rows in order of entity, period and release, and keyed by release: those that were once the latest.

    They are left in order of their keys, so no sort is needed.
    """
    return KEY.eq(KEY.cum_min(reverse=True))


class SortedDecisions:
    """Sorts the decisions' keys once, for any number of as-of joins."""

    def __init__(self, keys: pl.Series) -> None:
        ordered = keys.to_frame("key").with_row_index("row").sort("key").rechunk()
        places = pl.int_range(len(keys), dtype=pl.UInt32, eager=True)
        self.keys = ordered.select("key")
        self.places = pl.zeros(len(keys), pl.UInt32, eager=True).scatter(ordered["row"], places)

    def find(self, numbered: pl.DataFrame) -> pl.Series:
        """`found` in the entity's last row at or before each decision, in input order."""
        same_entity = (KEY ^ pl.col("key_right")) < 2**32
        joined = self.keys.lazy().join_asof(numbered.lazy().set_sorted("key"), on="key", coalesce=False)
        return joined.select(pl.when(same_entity).then("found")).collect()["found"].rechunk()[self.places]

    def look_up(self, timeline: pl.DataFrame) -> dict[str, np.ndarray]:
        """Joins only row numbers, so that each value is moved once."""
        return gather(timeline.drop("key"), self.find(timeline.select("key").with_row_index("found")))


def gather(table: pl.DataFrame, rows: pl.Series) -> dict[str, np.ndarray]:
    """With a last row of NaN for the misses, floats need no null mask and reach NumPy without a copy."""
    padded = pl.concat([table, table.clear(1)]).with_columns(pl.col(pl.Float64).fill_null(np.nan)).rechunk()
    return {column.name: column.to_numpy() for column in padded[rows.fill_null(len(table))]}
