"""The lookups of the kernel: many readers, each with an entity and a time, over one set of cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from asknown._lazy import lazy
from asknown._query.cells import NO_PERIOD, Cells
from asknown._storage.arrays import last_at_most
from asknown._time.times import Array

# Up to these lengths, stepping through a run is faster than bisecting it.
_FEW_RELEASES = 8
_FEW_PERIODS = 3
_BLOCK = 32


@dataclass(eq=False)
class Cursor:
    cells: Cells
    entity: Array
    time: Array
    """The latest release that each reader may see."""

    def take(self, index: Array) -> Cursor:
        return Cursor(self.cells, self.entity.take(index), self.time.take(index))

    @lazy
    def low(self) -> Array:
        return self.cells.entity_cells.take(self.entity)

    @lazy
    def high(self) -> Array:
        return self.cells.entity_cells[1:].take(self.entity)

    @lazy
    def _offset(self) -> Array:
        """From a period to its cell, were there no gaps."""
        low = self.cells.entity_cells[:-1]
        return (low - np.where(np.diff(self.cells.entity_cells), self.cells.period[low], 0)).take(self.entity)

    def floor(self, period: Array) -> Array:
        """The entity's last cell at or before each period, released or not; low - 1 if there is none."""
        latest = np.clip(period + self._offset, self.low - 1, self.high - 1)
        if self.cells.is_gapless:
            return latest
        # Gaps can put the cell earlier, but by no more than their number.
        last = self.cells.period.take(self.high - 1)
        earliest = np.clip(self.high - 1 - (last - np.maximum(period, NO_PERIOD // 2)), self.low - 1, latest)
        return last_at_most(self.cells.period, earliest + 1, latest + 1, period)

    def cell(self, period: Array) -> Array:
        if self.cells.is_gapless:
            cell = period + self._offset
            cell[(cell < self.low) | (cell >= self.high)] = -1
        else:
            cell = self.floor(period)
            cell[(cell < self.low) | (self.cells.period.take(cell) != period)] = -1
        return cell

    def row(self, cell: Array) -> Array:
        """The release in force for each cell."""
        cells, time = self.cells, self.time
        row = cells.first_row.take(cell)
        row[cells.born.take(cell) > time] = -1
        if cells.most_releases <= _FEW_RELEASES:
            for _ in range(cells.most_releases - 1):
                row += cells.superseded.take(row) <= time
        else:
            revised = np.flatnonzero(cells.superseded.take(row) <= time)
            end = cells.first_row.take(cell.take(revised) + 1)
            row[revised] = last_at_most(cells.release, row.take(revised) + 2, end, time.take(revised))
        return row

    def newest(self, column: str | None, upper: Array) -> tuple[Array, Array]:
        """The last cell at or before `upper` in which the column has a value, and its row."""
        reached, low = self.cells.reached, self.low
        cell = self.floor(upper)
        for _ in range(_FEW_PERIODS):
            cell -= (reached.take(cell) > self.time) & (cell >= low)
        far = np.flatnonzero((reached.take(cell) > self.time) & (cell >= low))
        cell[far] = last_at_most(reached, low[far], cell[far], self.time[far])
        cell[cell < low] = -1
        row = self.row(cell)
        lacking = np.flatnonzero(~self.cells.has_value(column).take(row) & (cell >= 0))
        if len(lacking):
            cell[lacking], row[lacking] = self.take(lacking).seek(column, cell[lacking] - 1, -1)
        return cell, row

    def seek(self, column: str | None, cell: Array, step: int) -> tuple[Array, Array]:
        """The first cell with a value from `cell` on in the direction of `step`, and its row."""
        found, rows = np.full(len(cell), -1), np.full(len(cell), -1)
        cursor, seeking, tries = self, np.arange(len(cell)), 0
        while len(inside := np.flatnonzero((cell >= cursor.low) & (cell < cursor.high))):
            cursor, seeking, cell = cursor.take(inside), seeking[inside], cell[inside]
            row = cursor.row(cell)
            valued = self.cells.has_value(column).take(row)
            found[seeking[valued]], rows[seeking[valued]] = cell[valued], row[valued]
            if (tries := tries + 1) > _FEW_PERIODS:
                cell = cursor._skip_empty_block(column, cell, step)
            cell = np.where(valued, -1, cell + step)
        return found, rows

    def _skip_empty_block(self, column: str | None, cell: Array, step: int) -> Array:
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
