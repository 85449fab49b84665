"""What the generators and the peers share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import asknown as ak

DAY, MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")


def scaled(count: int, scale: float) -> int:
    return max(2, round(count * scale))


def write(path: Path, columns: Mapping[str, Any]) -> None:
    """Parquet as the peers read it fastest: LZ4, with dictionaries for all but floats."""
    table = pa.table(columns)
    repetitive = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    pq.write_table(table, path, row_group_size=122_880, compression="lz4", use_dictionary=repetitive)


def write_decisions(
    folder: Path, rng: np.random.Generator, count: int, entities, first, last, seconds=0
) -> None:
    """Entities and days drawn independently, so the rows are in no order and a few repeat.

    Each decision is made up to so many `seconds` after midnight.
    """
    first, last = np.datetime64(first, "D"), np.datetime64(last, "D")
    days = first + DAY * rng.integers(0, (last - first) // DAY + 1, count)
    columns = {"entity": rng.choice(entities, count), "decided_at": days.astype("datetime64[us]")}
    if seconds:
        columns["decided_at"] += rng.integers(0, seconds, count).astype("timedelta64[s]")
    write(folder / "decisions.parquet", columns)


def on_decisions(query: Callable, folder: Path, *, rows: int | None = None, **options: Any) -> Callable:
    """The contender that loads the decisions, untimed, and then times `query`."""
    decisions = pd.read_parquet(folder / "decisions.parquet").iloc[:rows]
    return lambda: query(folder, decisions, **options)


def training_frame(folder: Path, decisions: pd.DataFrame, cutoff: str | None = None, **terms: Any):
    return ak.Store(folder / "store").as_of(cutoff).training_set(decisions, **terms).to_pandas()


def beside(decisions: pd.DataFrame, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The decisions with these columns, which are not copied."""
    return pd.DataFrame({**dict(decisions.items()), **columns}, copy=False)


def sql(query: str, folder: Path, decisions: pd.DataFrame) -> pd.DataFrame:
    """Runs a query over `decisions` and the folder's files that gives each decision's `row` once.

    Scattering by that number restores the input order faster than `ORDER BY` does.
    """
    with duckdb.connect(config={"preserve_insertion_order": False}) as db:
        db.execute("SET file_search_path = '" + str(folder).replace("'", "''") + "'")
        numbered = decisions.assign(row=np.arange(len(decisions), dtype=np.int32))
        db.register("decisions", pa.Table.from_batches(pa.table(numbered).to_batches(122_880)))
        found = db.sql(query).to_arrow_table()
    order = np.empty(len(decisions), np.intp)
    order[found["row"].to_numpy()] = np.arange(len(decisions))
    names = [name for name in found.column_names if name != "row"]
    return beside(decisions, {name: found[name].to_numpy()[order] for name in names})
