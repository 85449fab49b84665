"""An index over one range of a dataset: entities, their cells, and each cell's releases.

A cell is an entity's period. Index -1 means "none", and every array that it may index ends in a
sentinel, so that lookups need no masks. Later releases are present; nothing here may look at one
without comparing it with the time of reading.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._memo import Memo
from asknown._query.fetch.column import ValueColumn
from asknown._query.fetch.search import SortedGroups
from asknown._query.values import Index, Mask, PeriodNumbers, ReleaseTimes, Values
from asknown._storage.arrays import group_ids, group_ids_from_sizes, running, starts
from asknown._storage.columns import changes, integers
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.snapshots import NEVER, Snapshots
from asknown._storage.sorting import sort_order
from asknown._time.duration import DAY
from asknown._time.times import Array

# Periods before and after all that are stored.
NO_PERIOD, UNOBSERVED = -(2**62), 2**62
_YEAR_ONE = -719_162
_SPARSEST = 4


class Grid(NamedTuple):
    """The grid has a slot for every period from each entity's first to its last, and an empty one at either end."""

    offset: Array
    """Adding an entity's offset to a period gives that period's slot."""
    first: Array
    last: Array
    first_row: Index
    """The first row of each slot's cell, or -1 if the entity has no such period."""


@dataclass(eq=False)
class Cells(Memo):
    dataset: Dataset
    span: KeyRange
    entities: pa.Table
    entity_rows: Index
    """Where each entity's rows start. An entity with no rows comes last, and stands for any that is not found."""
    table: pa.Table
    stated: Cells | None = None
    """If some rows were filtered out, this has the cells as they were before."""

    def __len__(self) -> int:
        return int(self.entity_rows[-1])

    def keeping(self, keep: Mask, table: pa.Table | None = None) -> Cells:
        if keep.all() and table is None:
            return self
        kept_before = np.concatenate([[0], np.cumsum(keep)])
        rows = (self.table if table is None else table).filter(keep)
        return replace(self, entity_rows=kept_before[self.entity_rows], table=rows)

    # Rows

    @cached_property
    def release(self) -> ReleaseTimes:
        return integers(self.table["released_at"])

    @cached_property
    def released(self) -> ReleaseTimes:
        """Each row's release time, followed by the sentinel."""
        return self._padded(self.release, self.never)

    @cached_property
    def never(self) -> int:
        return np.iinfo(np.int32).max if self.dataset.spec.clock.by_day else NEVER

    @cached_property
    def starts_cell(self) -> Mask:
        ids = [integers(self.table[name]) for name in self.dataset.spec.event_ids[:-1]]
        is_start = starts([*ids, self._label], len(self))
        is_start[self.entity_rows[self.entity_rows < len(self)]] = True
        return is_start

    @cached_property
    def revised(self) -> Index:
        """The rows that a later release replaces."""
        return np.flatnonzero(~self.starts_cell[1:])

    @cached_property
    def superseded(self) -> ReleaseTimes:
        following = np.full(len(self) + 1, self.never, self.release.dtype)
        following[self.revised] = self.release[1:].take(self.revised)
        return following

    @cached_property
    def cell_of_row(self) -> Index:
        cell = group_ids(self._padded(self.starts_cell, False))
        cell[-1] = -1
        return cell

    @cached_property
    def entity_of_row(self) -> Index:
        return group_ids_from_sizes(np.diff(self.entity_rows))

    @cached_property
    def observed_of_row(self) -> Array:
        """`observed_at` as it is stored. A cancellation has that of the event that it cancels."""
        if not self.dataset.spec.is_events:
            return self._label
        column = self.table["observed_at"]
        if column.null_count:
            column = pc.fill_null_forward(column).fill_null(pa.scalar(0, column.type))
        return integers(column)

    @cached_property
    def every_row(self) -> Index:
        """The values of these rows are the stored columns themselves, and need no gathering."""
        return np.arange(len(self))

    def values(self, column: str, rows: Index) -> Values:
        stored = self._column(column)
        return stored.whole() if len(rows) == len(self) and rows is self.every_row else stored.take(rows)

    def holds(self, column: str | None, rows: Index) -> Mask:
        return rows.view(np.uint64) < len(self) if self.is_full(column) else self.has_value(column).take(rows)

    def has_value(self, column: str | None) -> Mask:
        """Marks the rows with a value in the column. With none named, it marks every row that is no withdrawal."""
        if column is not None and not self.is_full(column):
            return self._column(column).valid
        return self.remembered(
            "has value", lambda: self._padded(self.dataset.files.layout.present(self.table), False)
        )

    def is_full(self, column: str | None) -> bool:
        if column is not None:
            return column not in self._holding_nulls
        return self.remembered(
            "is full",
            lambda: (
                any(not each.null_count for each in self._columns(None))
                or bool(self.has_value(None)[:-1].all())
            ),
        )

    def period_of(self, rows: Index) -> PeriodNumbers:
        return self.period.take(self.cell_of_row.take(rows))

    def pattern(self, column: str | None) -> str | None:
        """Gives a key for results that depend only on where the nulls are. All columns without nulls share one."""
        return column if column in self._holding_nulls else None

    def is_change(self, column: str | None) -> Mask:
        return changes(self._columns(column), self.starts_cell)

    def changed_at(self, column: str | None) -> Array:
        """Finds when each row's value last changed, or -inf if it never had one.

        With no column named, it finds when the cell last appeared or was withdrawn.
        """

        def compute() -> Array:
            live = self.has_value(None)[:-1]
            change = self.is_change(column) if column else live != (np.roll(live, 1) & ~self.starts_cell)
            times = self._padded(np.where(change, self.release, -np.inf), -np.inf)
            if (begins := change | self.starts_cell).all():
                return times
            return times.take(self._padded(np.maximum.accumulate(np.arange(len(self)) * begins), -1))

        return self.remembered(("changed at", column), compute)

    # Cells

    @cached_property
    def first_row(self) -> Index:
        return np.flatnonzero(self._padded(self.starts_cell, True))

    @cached_property
    def born(self) -> ReleaseTimes:
        return self._padded(self.release.take(self.first_row[:-1]), self.never)

    @cached_property
    def reached(self) -> SortedGroups:
        """When each entity first released this cell or a later one. These times never fall, so they can be searched."""
        return SortedGroups(running(np.minimum, self.born[:-1], self.entity_cells), self.entity_cells)

    @cached_property
    def period(self) -> PeriodNumbers:
        if not len(self):
            return np.array([NO_PERIOD])
        period = self.dataset.spec.calendar.period_of(self._label.take(self.first_row, mode="clip"))
        period[-1] = NO_PERIOD
        return period

    @cached_property
    def entity_of_cell(self) -> Index:
        return group_ids_from_sizes(np.diff(self.entity_cells))

    def first_valued(self, column: str | None) -> ReleaseTimes:
        """Finds when each cell first had a value in the column."""
        if self.is_full(column):
            return self.born[:-1]
        valued = self.has_value(column)[:-1]
        return np.minimum.reduceat(np.where(valued, self.release, self.never), self.first_row[:-1])

    def passed(self, column: str | None) -> ReleaseTimes:
        """Finds when each cell, or a later one of its entity, first had a value in the column."""
        return self.remembered(
            ("passed", self.pattern(column)),
            lambda: self._padded(
                running(np.minimum, self.first_valued(column), self.entity_cells), self.never
            ),
        )

    @cached_property
    def exists_from(self) -> Array:
        """The time after which each cell is never withdrawn, or infinity if it ends up withdrawn."""
        if self.is_full(None):
            return self.born[:-1].astype(np.float64)
        last = self.first_row[1:] - 1
        return np.where(self.has_value(None)[last], self.changed_at(None)[last], np.inf)

    @cached_property
    def unbroken_from(self) -> Array:
        """The latest `exists_from` up to each cell. From then on, counting cells counts observations."""
        return self._padded(running(np.maximum, self.exists_from, self.entity_cells), -np.inf)

    # Entities

    @cached_property
    def entity_cells(self) -> Index:
        return np.searchsorted(self.first_row, self.entity_rows)

    @cached_property
    def periods(self) -> SortedGroups:
        return SortedGroups(self.period[:-1], self.entity_cells)

    @cached_property
    def grid(self) -> Grid | None:
        """A table from period to row. It is None where most slots would be empty, and periods are then searched for."""
        low, counts = self.entity_cells[:-1], np.diff(self.entity_cells)
        first = np.where(counts, self.period.take(low), 0)
        sizes = np.where(counts, self.period.take(low + counts - 1) + 1 - first, 0) + 2
        if sizes.sum(dtype=np.float64) > _SPARSEST * (len(self.period) + len(sizes)):
            return None
        last = np.cumsum(sizes) - 1
        offset = last - sizes + 2 - first
        first_row = np.full(last[-1] + 1, -1)
        slots = np.repeat(offset, counts)
        slots += self.period[:-1]
        first_row[slots] = self.first_row[:-1]
        return Grid(offset, last + 1 - sizes, last, first_row)

    @cached_property
    def snapshots(self) -> Snapshots:
        return self.dataset.snapshots(self.span, self.entities)

    @cached_property
    def revision_times(self) -> SortedGroups:
        """The times at which each entity revised a period, or published one after a later one."""
        revises = ~self.starts_cell
        revises[self.first_row.take(np.flatnonzero(self.born[:-1] > self.reached.values))] = True
        rows = np.flatnonzero(revises)
        offsets = np.searchsorted(rows, self.entity_rows)
        entity, release = group_ids_from_sizes(np.diff(offsets)), self.release.take(rows)
        release = release.take(sort_order([entity, release], len(rows)))
        first = np.flatnonzero(starts([entity, release], len(rows)))
        return SortedGroups(release.take(first), np.searchsorted(first, offsets))

    @property
    def outcomes(self) -> Cells:
        """The cells as labels see them. A release before its period's last day counts only once confirmed."""
        return self.remembered("outcomes", self._confirmed) or self

    def __bool__(self) -> bool:
        return True

    @cached_property
    def has_forecasts(self) -> bool:
        spec = self.dataset.spec
        if spec.clock.by_day and spec.observed_by == "day" and (self.release >= self._label).all():
            return False  # no period is shown by a day before its first
        return bool((self.born[:-1] < self._begins()).any())

    @cached_property
    def runs_ahead(self) -> bool:
        """Whether a release may be out before its period begins."""
        spec = self.dataset.spec
        if spec.clock.by_day:
            return spec.calendar.stamped or self.has_forecasts
        # Where clocks go back, a period can begin twice.
        return bool((self.born[:-1] < self._begins() + (0 if spec.calendar.stamped else DAY)).any())

    def _begins(self) -> Array:
        spec = self.dataset.spec
        return spec.clock.release_at(spec.calendar.start(self.period[:-1]), spec.calendar)

    def _last_days(self) -> Array:
        """Finds for each cell the earliest release time that counts as an outcome."""
        spec, calendar = self.dataset.spec, self.dataset.spec.calendar
        end = calendar.end(self.period[:-1])
        return (
            spec.clock.release_by(end, calendar)
            if calendar.stamped
            else spec.clock.release_at(end - DAY, calendar)
        )

    def _confirmed(self) -> Cells | None:
        if not self.dataset.spec.is_calendar or not (self.born[:-1] < (last_days := self._last_days())).any():
            return None
        cell, begins = self.cell_of_row[:-1], self._begins()
        keep, release = self.release >= last_days.take(cell), self.release.copy()
        rows = np.flatnonzero(~keep & (self.superseded[:-1] > last_days.take(cell)))
        cell, entity, label = cell[rows], self.entity_of_row[rows], self._label[rows]

        # A snapshot that repeats a value stores no row, yet it is a release of it.
        confirmed = self.snapshots.after(entity, label, last_days[cell] - 1)
        is_forecast = self.release[rows] < begins[cell]
        stated_inside = ~is_forecast | (
            self.snapshots.after(entity, label, begins[cell] - 1) < last_days[cell]
        )
        begun = np.where(self.release >= begins.take(self.cell_of_row[:-1]), self.release, self.never)
        moved_on = running(np.minimum, np.minimum.reduceat(begun, self.first_row[:-1]), self.entity_cells)
        has_later = stated_inside & (cell + 1 < self.entity_cells[entity + 1])
        confirmed = np.where(
            has_later, np.minimum(confirmed, moved_on.take(cell + 1, mode="clip")), confirmed
        )

        in_force = confirmed < self.superseded[rows]
        keep[rows[in_force]], release[rows[in_force]] = True, confirmed[in_force]
        spec = self.dataset.spec
        table = self.table.drop_columns("released_at")
        table = table.append_column("released_at", pa.array(release, spec.clock.arrow_type))
        return replace(self.keeping(keep, table), stated=replace(self))  # a copy, so that there is no cycle

    @cached_property
    def _holding_nulls(self) -> set[str]:
        return {
            name
            for name, column in zip(self.table.column_names, self.table.columns, strict=True)
            if column.null_count
        }

    @cached_property
    def _label(self) -> Array:
        """The column that tells an entity's cells apart: the period, or an event's id."""
        spec = self.dataset.spec
        if len(spec.cell) > len(spec.keys):
            return integers(self.table[spec.cell[-1]])
        return np.full(len(self), _YEAR_ONE, np.int32)  # an entity's one record has always begun

    def _column(self, name: str) -> ValueColumn:
        return self.remembered(("column", name), lambda: ValueColumn(self.table[name]))

    def _columns(self, column: str | None) -> list[pa.ChunkedArray]:
        if column:
            return [self.table[column]]
        loaded = set(self.table.column_names)
        return [self.table[name] for name in self.dataset.files.layout.values if name in loaded]

    @staticmethod
    def _padded(values: Array, sentinel: Any) -> Array:
        return np.concatenate([values, np.array([sentinel], values.dtype)])
