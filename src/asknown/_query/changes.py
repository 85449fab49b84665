"""The cells that differ between two vintages of a dataset."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._query.fetch import tables
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.scan import Scan
from asknown._query.values import NUMERIC, Typed, time_type, to_frame, to_pandas
from asknown._storage.columns import differ, whole
from asknown._time.times import Array

_ADDED = ("column", "old", "new", "change")
_KINDS = np.array(["revised", "new", "withdrawn"])


def between(scan: Scan, since: int, time: int) -> pd.DataFrame:
    """A row for each value that differs between these two release times, in order of cell and column."""
    parts = scan.map(lambda cells: _changes(scan, cells, since, time))
    table = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    return table.astype({"column": "string", "change": "string"})


def _changes(scan: Scan, cells: Cells, since: int, time: int) -> pd.DataFrame:
    old, new = (_standing(scan, cells, when) for when in (since, time))
    moved = np.flatnonzero(old != new)
    old, new = old[moved], new[moved]
    places, parts = zip(*_by_column(scan, cells, old, new), strict=True)
    kinds = {part["old"].dtype for part in parts}
    is_numeric = {scan.dataset.manifest.columns[name] for name in tables.shown(scan)} <= {*NUMERIC} - {
        "boolean"
    }
    # Left to itself, pandas would turn one column's booleans into another's numbers.
    shared = kinds.pop() if len(kinds) == 1 else float if is_numeric and not _has_times(scan) else object
    found = pd.concat([part.astype({"old": shared, "new": shared}) for part in parts])
    place = np.concatenate(places)
    order = np.argsort(place, kind="stable")
    names = to_frame(tables.names(cells, np.where(new < 0, old, new)[place[order]]))
    names = names.rename(columns={name: f"{name}_key" for name in _ADDED})
    return pd.concat([names, found.take(order).reset_index(drop=True)], axis=1)


def _standing(scan: Scan, cells: Cells, time: int) -> Array:
    """Each cell's row in that vintage, or -1."""
    rows, by_cell = tables.in_force(scan, cells, time, scan.columns), np.full(len(cells.first_row) - 1, -1)
    by_cell[cells.cell_of_row[rows]] = rows
    return by_cell


def _has_times(scan: Scan) -> bool:
    """Whether the time is among the values, as an event's is, since it can be corrected."""
    return scan.dataset.spec.is_events and scan.columns is None


def _by_column(scan: Scan, cells: Cells, old: Array, new: Array) -> Iterator[tuple[Array, pd.DataFrame]]:
    """For each column, which of these pairs of rows differ in it, and how."""
    spec = scan.dataset.spec
    kinds: dict[str, str] = {name: scan.dataset.manifest.columns[name] for name in tables.shown(scan)}
    if _has_times(scan):
        kinds = {"observed_at": time_type(spec.observed_by or "day"), **kinds}
    for name, kind in kinds.items():
        before, after = (whole(cells.table[name]).take(pa.array(rows, mask=rows < 0)) for rows in (old, new))
        place = np.flatnonzero(differ([before], [after], len(old)))
        values = (Typed(cells.values(name, rows[place]), kind) for rows in (old, new))
        yield place, _table(name, *(to_pandas(*column) for column in values))
    if not kinds:  # A record with no values can still come and go.
        place = np.flatnonzero((old < 0) != (new < 0))
        yield place, _table(None, *(np.where(rows[place] < 0, np.nan, 1) for rows in (old, new)))


def _table(column: str | None, old: Array, new: Array) -> pd.DataFrame:
    change = _KINDS[pd.isna(old) + 2 * pd.isna(new)]
    return pd.DataFrame(dict(zip(_ADDED, (column, old, new, change), strict=True)))
