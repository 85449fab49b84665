"""The vintage matrix: a row for each period, and a column for each release."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._export.columns import clock, value_columns
from asknown._readable import Readable
from asknown._text import as_text
from asknown.description import Description
from asknown.errors import InputError

MAX_CELLS = 50_000_000


class _Matrix(NamedTuple):
    cells: pd.DataFrame
    """The keys and period of each row."""
    vintages: pd.DatetimeIndex
    values: pd.Series
    changes: np.ndarray
    """For each row and vintage, the position in `values` of what was then in force, or -1."""
    releases: pd.DataFrame


def vintage_matrix(
    view: Readable, name: str, *, column: str | None = None, keys: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    cells, vintages, values, changes, _ = _matrix(view, view.describe(name), column, keys)
    frame = pd.DataFrame({at: values.array.take(rows, allow_fill=True) for at, rows in enumerate(changes.T)})
    return frame.set_axis(cells.set_index(list(cells)).index, axis=0).set_axis(vintages, axis=1)


def matrix_table(view: Readable, described: Description, column: str | None) -> pa.Table:
    """Null where a vintage says nothing of a cell, and NaN where it has withdrawn one."""
    cells, vintages, values, changes, releases = _matrix(view, described, column, None)
    if (kind := described.columns[values.name]) not in ("float", "integer"):
        raise InputError(f"A matrix file holds numbers, and {values.name!r} is {kind}. Use the long form.")
    spec, keys, silent = described.spec, list(described.spec.keys), changes < 0
    if keys:  # an entity is left blank in the vintages that were not its own
        # The row's number goes by the name of a clock, which no key can have.
        own = cells.assign(observed_at=cells.index).merge(releases, on=keys)
        others = np.ones_like(silent)
        others[own["observed_at"], vintages.get_indexer(own["released_at"])] = False
        silent |= others
    numbers = values.to_numpy(float, na_value=np.nan)
    return pa.table(
        [
            *(pa.array(cells[key]) for key in keys),
            clock(cells["observed_at"], spec.observed_by),
            *(pa.array(numbers[rows], mask=mask) for rows, mask in zip(changes.T, silent.T, strict=True)),
        ],
        [*keys, "observed_at", *as_text(clock(vintages, spec.dated_by)).to_pylist()],
    )


def _matrix(
    view: Readable, described: Description, column: str | None, keys: Mapping[str, Any] | None
) -> _Matrix:
    name, cell, columns = described.name, list(described.spec.cell), value_columns(described, column)
    if len(columns) != 1:
        raise InputError(
            f"A matrix shows one value column, and {name!r} has {columns[:12]}. Name it with column=."
        )
    if "observed_at" not in cell:
        raise InputError(f"{name!r} has no periods to be a matrix's rows. Use its history, or the long form.")
    history, releases = view.history(name, keys=keys, columns=columns), view.releases(name, keys=keys)
    opens = history["superseded_at"].shift().isna()  # a history is in order of cell and release
    vintages = pd.DatetimeIndex(releases["released_at"].unique(), name="released_at").sort_values()
    if (size := int(opens.sum()) * len(vintages)) > MAX_CELLS:
        raise InputError(
            f"The matrix of {name!r} would have {size:,} cells, past the limit of {MAX_CELLS:,}. "
            "Choose entities with keys=, or use the long form."
        )
    changes = np.full((opens.sum(), len(vintages)), -1)
    changes[opens.cumsum() - 1, vintages.get_indexer(history["released_at"])] = history.index
    cells = history.loc[opens, cell].reset_index(drop=True)
    return _Matrix(cells, vintages, history[columns[0]], np.maximum.accumulate(changes, axis=1), releases)
