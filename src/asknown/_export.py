"""A dataset on its way out: as a vintage matrix, or in ALFRED's long form."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from asknown._drafts import replacing
from asknown._storage.arrays import integers, match, starts
from asknown._text import as_text, write_csv
from asknown.errors import InputError
from asknown.sources._frames import EXPORT_METADATA
from asknown.sources._options import require_choice
from asknown.sources._sheet import PERIOD_HEADERS, plain

if TYPE_CHECKING:
    from asknown.view import View

MAX_MATRIX_CELLS = 50_000_000


@dataclass(frozen=True)
class _Matrix:
    cells: pd.DataFrame
    """The keys and period of each row."""
    vintages: pd.DatetimeIndex
    values: pd.Series
    changes: np.ndarray
    """For each row and vintage, the position in `values` of what was then in force, or -1."""
    releases: pd.DataFrame

    def column(self, vintage: int) -> Any:
        return self.values.array.take(self.changes[:, vintage], allow_fill=True)


def vintage_matrix(
    view: View, name: str, *, column: str | None = None, keys: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    matrix = _matrix(view, name, column, keys)
    frame = pd.DataFrame({at: matrix.column(at) for at in range(len(matrix.vintages))})
    index = matrix.cells.set_index(list(matrix.cells)).index
    return frame.set_axis(index, axis=0).set_axis(matrix.vintages, axis=1)


def export_table(view: View, name: str, *, layout: str = "long", column: str | None = None) -> pa.Table:
    """With the dataset's spec and assumptions as its metadata, which Parquet keeps."""
    require_choice("layout", layout, ("long", "matrix"))
    table = _long_table(view, name, column) if layout == "long" else _matrix_table(view, name, column)
    described = {"spec": _spec(view, name), "assumptions": list(view.describe(name).assumptions)}
    return table.replace_schema_metadata({EXPORT_METADATA: json.dumps(described)})


def write_file(table: pa.Table, target: str | os.PathLike[str]) -> None:
    """The file appears whole or not at all."""
    path = Path(target)
    write = {".csv": write_csv, ".parquet": pq.write_table}.get(path.suffix.lower())
    if write is None:
        raise InputError(
            f"Cannot tell what to write from the name {path.name!r}. End it in .csv or .parquet."
        )
    try:
        with replacing(path) as draft:
            write(table, draft)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}. Choose a folder that may be written.") from None


def ingest_flags(view: View, name: str) -> str:
    """What a CSV file cannot say of itself, as options of `asknown ingest`."""
    spec = _spec(view, name)
    given = [("key", key) for key in spec.pop("keys")] + list(spec.items())
    return " ".join(f"--{option.replace('_', '-')} {shlex.quote(value)}" for option, value in given if value)


def _spec(view: View, name: str) -> dict[str, Any]:
    spec = view.describe(name).spec.model_dump(mode="json", exclude={"observed_by", "inferred_from"})
    return {field: value for field, value in spec.items() if value is not None or field == "timezone"}


def _value_columns(view: View, name: str, column: str | None) -> list[str]:
    columns = list(view.describe(name).columns)
    if column is not None and column not in columns:
        raise InputError(f"{name!r} has no value column {column!r}. Choose from {columns[:12]}.")
    return columns if column is None else [column]


def _matrix(view: View, name: str, column: str | None, keys: Mapping[str, Any] | None) -> _Matrix:
    spec, columns = view.describe(name).spec, _value_columns(view, name, column)
    if len(columns) != 1:
        raise InputError(
            f"A matrix shows one value column, and {name!r} has {columns[:12]}. Name it with column=."
        )
    if "observed_at" not in spec.cell:
        raise InputError(f"{name!r} has no periods to be a matrix's rows. Use its history, or the long form.")
    history, releases = view.history(name, keys=keys, columns=columns), view.releases(name, keys=keys)
    history = history.sort_values([*spec.cell, "released_at"], ignore_index=True)
    opens = ~history.duplicated(list(spec.cell))
    vintages = pd.DatetimeIndex(releases["released_at"].unique(), name="released_at").sort_values()
    if (size := int(opens.sum()) * len(vintages)) > MAX_MATRIX_CELLS:
        raise InputError(
            f"The matrix of {name!r} would have {size:,} cells, past the limit of {MAX_MATRIX_CELLS:,}. "
            "Choose entities with keys=, or use the long form."
        )
    changes = np.full((opens.sum(), len(vintages)), -1)
    changes[opens.cumsum() - 1, vintages.get_indexer(history["released_at"])] = history.index
    cells = history.loc[opens, list(spec.cell)].reset_index(drop=True)
    return _Matrix(cells, vintages, history[columns[0]], np.maximum.accumulate(changes, axis=1), releases)


def _matrix_table(view: View, name: str, column: str | None) -> pa.Table:
    """Null where a vintage says nothing of a cell, and NaN where it has withdrawn one."""
    matrix, described = _matrix(view, name, column, None), view.describe(name)
    if (kind := described.columns[matrix.values.name]) not in ("float", "integer"):
        raise InputError(
            f"A matrix file holds numbers, and {matrix.values.name!r} is {kind}. Use the long form."
        )
    keys = list(described.spec.keys)
    values = matrix.values.to_numpy(float, na_value=np.nan)[matrix.changes]
    silent = matrix.changes < 0
    if keys:  # an entity is left blank in the vintages that were not its own
        own = matrix.cells[keys].reset_index().merge(matrix.releases, on=keys)
        others = np.ones_like(silent)
        others[own["index"], matrix.vintages.get_indexer(own["released_at"])] = False
        silent |= others
    headers = as_text(_clock(matrix.vintages, described.spec.dated_by)).to_pylist()
    columns = {key: pa.array(matrix.cells[key]) for key in keys}
    columns["observed_at"] = _clock(matrix.cells["observed_at"], described.spec.observed_by)
    return pa.table(
        columns | {h: pa.array(values[:, at], mask=silent[:, at]) for at, h in enumerate(headers)}
    )


def _long_table(view: View, name: str, column: str | None) -> pa.Table:
    described, columns = view.describe(name), _value_columns(view, name, column)
    spec = described.spec
    rows = _with_quiet_vintages(
        view.history(name, columns=columns or None), view.releases(name), list(spec.keys)
    )
    rows = rows.sort_values([*spec.cell, "released_at"], ignore_index=True)
    by_day = spec.dated_by == "day"
    successor = rows["released_at"].shift(-1).where(rows.duplicated(list(spec.cell), keep="last"))
    ends = _clock(
        successor - (pd.Timedelta(days=1) if by_day else pd.Timedelta(microseconds=1)), spec.dated_by
    )

    table = {key: pa.array(rows[key]) for key in spec.cell if key != "observed_at"}
    if "observed_at" in rows:
        is_taken = any(plain(other) in PERIOD_HEADERS for other in (*table, *columns))
        table["observed_at" if is_taken else "date"] = _clock(rows["observed_at"], spec.observed_by)
    table["realtime_start"] = _clock(rows["released_at"], spec.dated_by)
    table["realtime_end"] = ends.fill_null(pa.array(["9999-12-31"]).cast(ends.type)[0]) if by_day else ends
    for value in columns:
        cells = pa.array(rows[value], from_pandas=True)
        kind = {"integer": pa.int64(), "date": pa.date32()}.get(described.columns[value], cells.type)
        table[value] = cells.cast(kind)
    return pa.table(table)


def _with_quiet_vintages(history: pd.DataFrame, releases: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A vintage that changed nothing repeats the entity's last change, so `nth_release` counts it."""
    changes, vintages = (pa.table(frame[[*keys, "released_at"]]).columns for frame in (history, releases))
    change = np.full(len(releases), len(history))
    # Of the changes made at one time, the first in a history is of the oldest period.
    np.minimum.at(change, match(changes, vintages, len(history)), np.arange(len(history)))
    has_change, opens = change < len(history), starts(map(integers, vintages[: len(keys)]), len(releases))
    last = np.maximum.accumulate(np.arange(len(releases)) * (has_change | opens))
    quiet = np.flatnonzero(~has_change & has_change[last])
    repeats = history.iloc[change[last[quiet]]].assign(released_at=releases["released_at"].array[quiet])
    return pd.concat([history, repeats]) if len(repeats) else history


def _clock(times: pd.Series | pd.DatetimeIndex, dating: str | None) -> pa.Array:
    return pa.array(times).cast(pa.date32() if dating == "day" else pa.timestamp("us", "UTC"))
