"""A dataset's whole history, held in memory so that reading one vintage after another only picks rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from asknown._query.fetch import loading, tables
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.scan import Scan
from asknown._query.values import frame_around, to_frame, to_pandas
from asknown._storage.budget import Budget, in_order
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._time.times import Array

# So many values are turned from columns into rows at once, which keeps them in the processor's cache.
_TURNED_AT_ONCE = 2**17
_INDEX_BYTES = 64


def read(scan: Scan, time: int) -> pd.DataFrame:
    """The dataset as it stood at this release time. From the second such read on, its history is held."""
    whole = scan.dataset.whole
    if not (scan.keys or loading.is_small(whole, scan.columns, scan.budget)) and fits(whole, scan.budget):
        if next(_uses(whole)):
            return HeldHistory.of(whole).vintage(scan, time)
    return to_frame(tables.as_of(scan, time))


def fits(dataset: Dataset, budget: Budget) -> bool:
    """Whether the history can be held. Text may be of any size, and events are read in another order."""
    if dataset.spec.is_events or "text" in dataset.manifest.columns.values():
        return False
    return _size(dataset) <= budget.cache_bytes * 0.7  # A full cache keeps only three quarters of its limit.


def _uses(dataset: Dataset) -> Iterator[int]:
    """A counter of how often the history has been wanted."""
    return dataset.cache.get(("uses", dataset.identity), count, lambda _: 200)


def _size(dataset: Dataset) -> int:
    return dataset.files.rows * (8 * dataset.files.width() + _INDEX_BYTES)


@dataclass(frozen=True, eq=False)
class HeldHistory:
    """The float columns lie row by row in one matrix, so that a vintage is one gather however wide it is."""

    cells: Cells
    """They keep only the columns that are not floats."""
    until: Array
    """When each row was replaced. A withdrawal has the earliest possible time, so it is never picked."""
    floats: Array
    places: dict[str, int]
    """Each float column's place in the matrix."""
    first_values: dict[str, int]
    """When each column first had a value."""

    @classmethod
    def of(cls, dataset: Dataset) -> HeldHistory:
        next(_uses(dataset))
        return dataset.cache.get(
            ("held", dataset.identity), lambda: cls._load(dataset), lambda _: _size(dataset)
        )

    @classmethod
    def _load(cls, dataset: Dataset) -> HeldHistory:
        cells = loading.load(dataset, KeyRange(), None)
        names = [name for name, kind in dataset.manifest.columns.items() if kind == "float"]
        table, floats = cells.table.select(names), np.empty((len(cells), len(names)))
        step = _TURNED_AT_ONCE // max(len(names), 1) + 1

        def turn(start: int) -> None:
            (part,) = table[start : start + step].combine_chunks().to_batches()
            floats[start : start + step] = part.to_tensor(null_to_nan=True).to_numpy()

        list(in_order(turn, range(0, len(cells) if names else 0, step)))
        until = np.where(cells.has_value(None), cells.superseded, -cells.never)[:-1]
        others = replace(cells, table=cells.table.drop_columns(names), stated=None)
        return cls(
            others,
            until,
            floats,
            {name: place for place, name in enumerate(names)},
            tables.first_values(cells),
        )

    def vintage(self, scan: Scan, time: int) -> pd.DataFrame:
        """Gives the same rows as `tables.as_of`, in a frame."""
        cells, shown = self.cells, tables.shown(scan)
        rows = scan.selects(cells, ((cells.release <= time) & (self.until > time)).nonzero()[0])
        floats = [name for name in shown if name in self.places]
        places = [self.places[name] for name in floats]
        matrix = self.floats.take(rows, axis=0)
        matrix = (
            matrix[:, : len(places)] if places == list(range(len(places))) else matrix.take(places, axis=1)
        )
        others = [name for name in shown if name not in self.places]
        columns = tables.names(cells, rows) | tables.values(cells, rows, others)
        arrays = {name: to_pandas(*column) for name, column in columns.items()}
        order = [*(name for name in arrays if name not in others), *shown]
        frame = frame_around(matrix, arrays, order)

        left_out = (self.first_values[name] for name in self.first_values.keys() - {*shown})
        if min(left_out, default=np.inf) <= time and scan.dataset.spec.frequency != "records":
            return frame.dropna(subset=shown, how="all", ignore_index=True)
        return frame
