"""An entity's vintages: the times at which anything was stated for it."""

import numpy as np

from asknown._query.fetch.cells import NO_PERIOD, Cells
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.search import SortedGroups
from asknown._query.values import Index, PeriodNumbers, ReleaseTimes
from asknown._storage.arrays import group_ids_from_sizes, last_at_most, starts
from asknown._storage.sorting import sort_order
from asknown._time.times import Array


class Vintages:
    """Snapshots of the whole dataset are every entity's vintages, so they are kept once, apart."""

    def __init__(self, cells: Cells) -> None:
        mentions = cells.snapshots.own
        self.shared = np.unique(cells.snapshots.wide.release)
        mentioned = group_ids_from_sizes(np.diff(mentions.offsets))
        entity = np.concatenate([cells.entity_of_row, mentioned])
        time = np.concatenate([cells.release, mentions.release]) if len(mentioned) else cells.release
        order = sort_order([entity, time], len(time))
        entity, time = entity.take(order), time.take(order)
        distinct = np.flatnonzero(starts([entity, time], len(time)))
        distinct = distinct[~np.isin(time[distinct], self.shared)]
        entity, self.own = entity[distinct], time[distinct]
        self.offsets = np.searchsorted(entity, np.arange(len(cells.entity_rows)))
        self.search = SortedGroups(self.own, self.offsets)
        self.rank = np.arange(len(entity)) - self.offsets[entity] + np.searchsorted(self.shared, self.own)

    @classmethod
    def of(cls, cells: Cells) -> Vintages:
        stated = cells.stated or cells
        return stated.remembered("vintages", lambda: cls(stated))

    def count(self, entity: Index, through: Array) -> Array:
        own = self.search.last_at_most(entity, through) + 1 - self.offsets.take(entity)
        return own + np.searchsorted(self.shared, through, "right")

    def time(self, entity: Index, rank: Array) -> ReleaseTimes:
        """Finds the time of each entity's vintage with this rank, counting from 0. That vintage must exist."""
        low = self.offsets[entity]
        if not len(self.shared):
            return self.own[low + rank]
        own = last_at_most(self.rank, low, self.offsets[entity + 1], rank)
        time = self.shared.take(rank - (own + 1 - low), mode="clip")
        is_own = own >= low
        is_own[is_own] = self.rank[own[is_own]] == rank[is_own]
        time[is_own] = self.own[own[is_own]]
        return time


def next_vintage(cursor: Cursor) -> Array:
    """The entity's first vintage after each time of reading. It only guides a search that stops at that time."""
    vintages, never = Vintages.of(cursor.cells), cursor.cells.never
    seen = vintages.count(cursor.entity, cursor.time)
    more = np.flatnonzero(seen < vintages.count(cursor.entity, np.full(len(seen), never - 1)))
    found = np.full(len(seen), never)
    found[more] = vintages.time(cursor.entity.take(more), seen.take(more))
    return found


def opening_stock(cells: Cells, column: str | None) -> PeriodNumbers:
    """For each entity, the newest period that was already history when its archive, or the column's, began."""
    stated = cells.stated or cells
    return stated.remembered(
        ("opening stock", pattern := stated.pattern(column)),
        lambda: np.maximum.reduce([own_opening_stock(stated, each) for each in {None, pattern}]),
    )


def own_opening_stock(cells: Cells, column: str | None) -> PeriodNumbers:
    """Finds each entity's opening stock, judged by the first vintage of this column alone."""
    spec, entities = cells.dataset.spec, len(cells.entity_rows) - 1
    valued, entity, period = cells.first_valued(column), cells.entity_of_cell, cells.period[:-1]
    first_vintage = np.full(entities, cells.never, valued.dtype)
    np.minimum.at(first_vintage, entity, valued)
    opening = np.flatnonzero((valued == first_vintage[entity]) & (valued < cells.never))
    finished = opening[
        spec.clock.release_by(spec.calendar.end(period[opening]), spec.calendar) <= valued[opening]
    ]
    newest = np.full(entities, NO_PERIOD)
    np.maximum.at(newest, entity[finished], period[finished])
    return np.where(np.bincount(entity[finished], minlength=entities) > 1, newest, NO_PERIOD)
