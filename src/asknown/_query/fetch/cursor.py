"""Looks up rows in one set of cells for many readings at once. A reading is an entity and a time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from asknown._query.fetch.cells import Cells
from asknown._query.values import Index, PeriodNumbers, ReleaseTimes
from asknown._storage.arrays import last_at_most, ranges
from asknown._time.times import Array

# Stepping through so many releases is faster than bisecting them.
_FEW_RELEASES = 4
# After so many cells without a value, a search skips whole blocks of cells that have none.
_FEW_PERIODS = 3
_BLOCK = 32


class Cursor:
    def __init__(self, cells: Cells, entity: Callable[[], Array], time: Callable[[], Array]) -> None:
        """The entities and the times come as functions, since many lookups need only one of the two.

        Each function is dropped once it is called, because it keeps an earlier cursor in memory.
        """
        self.cells, self._entity, self._time = cells, entity, time

    @cached_property
    def entity(self) -> Index:
        return vars(self).pop("_entity")()

    @cached_property
    def time(self) -> ReleaseTimes:
        """The latest release that each reading may see."""
        return vars(self).pop("_time")()

    def take(self, index: Index) -> Cursor:
        return Cursor(self.cells, lambda: self.entity.take(index), lambda: self.time.take(index))

    def repeat(self, counts: Array) -> Cursor:
        return Cursor(self.cells, lambda: self.entity.repeat(counts), lambda: self.time.repeat(counts))

    def at(self, time: ReleaseTimes) -> Cursor:
        return Cursor(
            self.cells, lambda: self.entity, lambda: time.astype(self.cells.release.dtype, copy=False)
        )

    @cached_property
    def low(self) -> Index:
        return self.cells.entity_cells.take(self.entity)

    @cached_property
    def high(self) -> Index:
        return self.cells.entity_cells[1:].take(self.entity)

    @cached_property
    def _slots(self) -> tuple[Array, ...]:
        assert self.cells.grid is not None
        return tuple(edge.take(self.entity) for edge in self.cells.grid[:3])

    def floor(self, period: PeriodNumbers) -> Index:
        """Finds the entity's last cell at or before each period, released or not, or low - 1 if there is none."""
        return self.cells.periods.last_at_most(self.entity, period)

    def cell(self, period: PeriodNumbers) -> Index:
        cell = self.floor(period)
        np.putmask(cell, (cell < self.low) | (self.cells.period.take(cell) != period), -1)
        return cell

    def row(self, cell: Index) -> Index:
        """Finds the release in force for each cell."""
        return self._in_force(self.cells.first_row.take(cell))

    def row_at(self, period: PeriodNumbers) -> Index:
        """Finds the release in force for each period."""
        if (grid := self.cells.grid) is None:
            return self.row(self.cell(period))
        offset, first, last = self._slots
        slot = period + offset
        np.minimum(np.maximum(slot, first, out=slot), last, out=slot)
        return self._in_force(grid.first_row.take(slot))

    def rows_from(self, period: PeriodNumbers, counts: Array) -> Index:
        """Finds the releases in force for each reading's `counts` consecutive periods, and lays them end to end."""
        first = self.floor(period - 1) + 1
        stored = self.floor(period + counts - 1) + 1 - first
        cell, rows = ranges(first, stored), np.full(counts.sum(), -1)
        place = (np.cumsum(counts) - counts - period).repeat(stored)
        place += self.cells.period.take(cell)
        rows[place] = self.repeat(stored).row(cell)
        return rows

    def _in_force(self, row: Index) -> Index:
        """Moves each cell's first row on to the one in force.

        Most cells have few releases, so all readings step through them together. Those that are left then bisect.
        """
        cells, time = self.cells, self.time
        row[cells.released.take(row) > time] = -1
        for steps in range(_FEW_RELEASES + 1):
            replaced = cells.superseded.take(row) <= time
            if steps == _FEW_RELEASES or 16 * np.count_nonzero(replaced) <= len(row):
                break
            row += replaced
        if len(rest := replaced.nonzero()[0]):
            end = cells.first_row.take(cells.cell_of_row.take(row.take(rest)) + 1)
            row[rest] = last_at_most(cells.release, row.take(rest) + 2, end, time.take(rest))
        return row

    def frontier(self) -> Index:
        """Finds the row in force for the newest period that each reading can see."""
        cell = self.cells.reached.last_at_most(self.entity, self.time)
        cell[cell < self.low] = -1
        return self.row(cell)

    def up_to(self, upper: PeriodNumbers, row: Index) -> Index:
        """Steps back from the rows whose periods lie past `upper`."""
        if len(past := np.flatnonzero(self.cells.period_of(row) > upper)):
            cursor, row = self.take(past), row.copy()
            row[past] = cursor.seek(None, cursor.floor(upper.take(past)), -1)
        return row

    def newest(self, column: str | None, upper: PeriodNumbers) -> Index:
        """Finds the row of the last cell at or before `upper` in which the column has a value."""
        cell = self.floor(upper)
        cell[cell < self.low] = -1
        row = self.row(cell)
        if len(early := np.flatnonzero((row < 0) & (cell >= 0))):
            cursor = self.take(early)
            row[early] = cursor.up_to(upper.take(early), cursor.frontier())
        return self.valued(column, row)

    def valued(self, column: str | None, row: Index) -> Index:
        """Steps back from the cells that have no value in the column."""
        if not self.cells.is_full(column):
            if len(lacking := np.flatnonzero(~self.cells.holds(column, row) & (row >= 0))):
                row = row.copy()
                row[lacking] = self.take(lacking).seek(column, self.cells.cell_of_row[row[lacking]] - 1, -1)
        return row

    def seek(self, column: str | None, cell: Index, step: int) -> Index:
        """Finds the row of the first cell with a value from `cell` on, in the direction of `step`."""
        rows = np.full(len(cell), -1)
        cursor, seeking, tries = self, np.arange(len(cell)), 0
        while len(inside := np.flatnonzero((cell >= cursor.low) & (cell < cursor.high))):
            cursor, seeking, cell = cursor.take(inside), seeking[inside], cell[inside]
            row = cursor.row(cell)
            valued = self.cells.holds(column, row)
            rows[seeking[valued]] = row[valued]
            if (tries := tries + 1) > _FEW_PERIODS:
                cell = cursor._skip_empty_block(column, cell, step)
            cell = np.where(valued, -1, cell + step)
        return rows

    def _skip_empty_block(self, column: str | None, cell: Index, step: int) -> Index:
        cells = self.cells

        def lifetimes() -> tuple[Array, Array]:
            valued, first_rows = cells.has_value(column)[:-1], cells.first_row[:-1:_BLOCK]
            return (
                np.minimum.reduceat(np.where(valued, cells.release, cells.never), first_rows),
                np.maximum.reduceat(np.where(valued, cells.superseded[:-1], -cells.never), first_rows),
            )

        begin, end = cells.remembered(("lifetimes", cells.pattern(column)), lifetimes)
        block = cell // _BLOCK
        is_empty = (begin[block] > self.time) | (end[block] <= self.time)
        return np.where(is_empty, block * _BLOCK + (_BLOCK - 1) * (step > 0), cell)
