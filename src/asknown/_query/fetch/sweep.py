"""Where readings are many and in order, each release is handed to the first reading that sees it.

That takes a few passes in all, where a search would take several for each reading.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from asknown._query.fetch.cells import Cells
from asknown._query.fetch.search import SortedGroups
from asknown._query.values import Index, Mask, ReleaseTimes
from asknown._storage.arrays import never_falls, ranges
from asknown._time.times import Array

# With more stored rows than this for each reading, it is cheaper for each reading to search.
_MOST_ROWS_EACH = 4
_MOST_ROWS_SOUGHT = 2  # This limit applies where times are too fine for a bitvector.


class Sweep(NamedTuple):
    newest: Array
    """For each reading, the last of the rows that it is the first to see.

    If there is none, it holds -1 or a row of an earlier entity.
    """
    offsets: Index
    first_rows: Index
    """For each entity, where its readings and its rows start."""

    @property
    def sees_news(self) -> Mask:
        """Which readings are the first to see some release."""
        return self.newest >= 0

    def among(self, readings: Array) -> Sweep:
        """Keeps only these readings. They must include every one that is the first to see a release."""
        return Sweep(self.newest.take(readings), np.searchsorted(readings, self.offsets), self.first_rows)

    def frontier(self) -> Index:
        """Finds the last row that each reading sees."""
        row, start = np.maximum.accumulate(self.newest), self.offsets[:-1]
        too_early = np.clip(np.searchsorted(row, self.first_rows), start, self.offsets[1:]) - start
        row[ranges(start, too_early)] = -1
        return row


class Timeline:
    """The times of some readings, grouped by entity. `counts` has the size of each group."""

    def __init__(self, time: ReleaseTimes, counts: Array) -> None:
        self.time, self.offsets = time, np.concatenate([[0], np.cumsum(counts), [len(time)]])
        self.search = SortedGroups(time, self.offsets)

    def sweep(self, cells: Cells, entity: Index) -> Sweep | None:
        """Hands each row to its first reading. `entity` has each group's place among the cells' entities.

        It gives None if searching is cheaper, or if the readings are not in order.
        """
        asked = np.flatnonzero(entity < len(cells.entity_rows) - 2)
        found = entity.take(asked)
        if not len(found) or (found[1:] <= found[:-1]).any():
            return None
        edges = cells.entity_rows[found[0] : found[-1] + 2]
        rows = int(edges[-1] - edges[0])
        most = (_MOST_ROWS_EACH if self.search.can_count(rows) else _MOST_ROWS_SOUGHT) * len(self.time)
        if rows > most or not self.search.can_place(rows) or not self._is_in_order:
            return None
        asker = np.full(len(edges) - 1, len(entity))  # An entity that nobody asked about gets an empty group.
        asker[found - found[0]] = asked
        before = self.search.last_below(asker, np.diff(edges), cells.release[edges[0] : edges[-1]])
        newest = np.full(len(self.time) + 1, -1)
        before += 1
        newest[before] = np.arange(edges[0], edges[-1])  # Of several rows, the last one written stays.
        return Sweep(newest[:-1], self.offsets[:-1], cells.entity_rows.take(entity))

    @cached_property
    def _is_in_order(self) -> bool:
        return never_falls(self.time, self.offsets)
