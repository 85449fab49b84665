"""Finds the snapshots that cover a cell.

A snapshot restates all the periods in its span, though only its changes are stored as rows. It covers either
the whole dataset, or just the entities that it mentions.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from asknown._storage.arrays import last_at_most
from asknown._storage.columns import integers
from asknown._storage.layout import FIRST, LAST
from asknown._storage.sorting import match
from asknown._time.times import Array

NEVER = 2**62
ALWAYS = -NEVER
# A search makes many passes over its rows, so it takes as many as stay in the processor's cache.
_PIECE = 2**15

DatasetSnapshot = tuple[int, int | None, int | None]
"""A snapshot of every entity: its release, and its first and last period unless it covers them all."""


def bounds(snapshot: DatasetSnapshot) -> tuple[int, int, int]:
    """Gives the snapshot with numbers in place of its open ends."""
    release, first, last = snapshot
    return release, ALWAYS if first is None else first, NEVER if last is None else last


class Schedule(NamedTuple):
    """Snapshots in groups, such as one for each entity. Group i is `offsets[i]:offsets[i + 1]`, in order of time."""

    offsets: Array
    release: Array
    first: Array
    last: Array

    def after(self, group: Array, observed: Array, release: Array) -> Array:
        """Gives for each row its group's first snapshot after `release` to span the period, or NEVER."""
        if not len(self.release):
            return np.full(len(group), NEVER)
        end = self.offsets.take(group + 1)
        if len(self.offsets) == 2:
            candidate = np.searchsorted(self.release, release, "right")
        else:
            candidate = last_at_most(self.release, self.offsets.take(group), end, release) + 1
        # The very next snapshot nearly always spans the period, so it is tried for all rows at once.
        exists, spanned = candidate < end, self._spans(candidate, observed)
        found = np.where(exists & spanned, self.release.take(candidate, mode="clip"), np.int64(NEVER))
        seeking = np.flatnonzero(exists & ~spanned)
        while len(seeking):
            index = candidate[seeking]
            spanned = self._spans(index, observed[seeking])
            found[seeking[spanned]] = self.release[index[spanned]]
            seeking = seeking[~spanned]
            candidate[seeking] += 1
            seeking = seeking[candidate[seeking] < end[seeking]]
        return found

    def _spans(self, index: Array, period: Array) -> Array:
        return (self.first.take(index, mode="clip") <= period) & (
            period <= self.last.take(index, mode="clip")
        )


class Snapshots:
    """The snapshots that bear on some sorted `entities`.

    `wide` has those of the whole dataset, in one group. `own` has a group for each entity, with the snapshots
    that mention it.
    """

    def __init__(
        self, wide: Iterable[DatasetSnapshot], mentions: pa.Table | None, entities: pa.Table
    ) -> None:
        spans = sorted(map(bounds, wide))
        self.wide = Schedule(np.array([0, len(spans)]), *np.array(spans, np.int64).reshape(-1, 3).T.copy())
        entity, columns = np.empty(0, np.int64), [np.empty(0, np.int64)] * 3
        if mentions is not None and len(mentions):
            entity = match(mentions.select(entities.column_names).columns, entities.columns, len(mentions))
            columns = [integers(mentions[name])[entity >= 0] for name in ("released_at", FIRST, LAST)]
        self.own = Schedule(np.searchsorted(entity[entity >= 0], np.arange(len(entities) + 2)), *columns)

    def __bool__(self) -> bool:
        return bool(len(self.wide.release) or len(self.own.release))

    def after(self, entity: Array, observed: Array, release: Array) -> Array:
        """Gives for each cell the first snapshot after `release` that covers it, or NEVER."""
        found = np.empty(len(entity), np.int64)
        for start in range(0, len(entity), _PIECE):
            rows = slice(start, start + _PIECE)
            cells = observed[rows], release[rows]
            wide = self.wide.after(np.zeros_like(entity[rows]), *cells)
            np.minimum(wide, self.own.after(entity[rows], *cells), out=found[rows])
        return found

    def at(self, entity: Array, observed: Array, release: Array) -> Array:
        """Marks the cells that a snapshot covers at exactly this release."""
        return self.after(entity, observed, release - 1) == release

    def cover(self, asked: Array, entity: Array, observed: Array, release: Array) -> Array:
        """Like `at`, but only the cells that `asked` marks are looked up, and the others are false."""
        found = np.zeros(len(asked), bool)
        if self:
            found[asked] = self.at(entity[asked], observed[asked], release[asked])
        return found
