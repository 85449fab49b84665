"""The rows that a job is asked about, and the order in which it answers them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from asknown._lazy import lazy
from asknown._storage.arrays import numbered, starts
from asknown._storage.budget import in_chunks
from asknown._storage.columns import Column, integers, plain
from asknown._storage.keys import KeyRange
from asknown._storage.sorting import sorted_with_order
from asknown._time.times import Array, Times

_MOST_DISTINCT = 0.8


@dataclass(frozen=True)
class Rows:
    length: int
    keys: Mapping[str, Column]
    decided: Times | None = None
    cutoffs: tuple[Times, ...] = ()
    """For each row, cutoffs of its own besides the view's."""
    period: Array | None = None

    def take(self, index: Array | slice) -> Rows:
        return Rows(
            len(range(self.length)[index]) if isinstance(index, slice) else len(index),
            {name: c[index] if isinstance(index, slice) else c.take(index) for name, c in self.keys.items()},
            self.decided and self.decided.take(index),
            tuple(cutoffs.take(index) for cutoffs in self.cutoffs),
            None if self.period is None else self.period[index],
        )


class Order:
    """Rows in order of entity and time, each distinct one once."""

    def __init__(self, rows: Rows, keys: Sequence[str]) -> None:
        entity_columns = [column for key in keys for column in _sortable(rows.keys[key])]
        times = [*rows.cutoffs, *([] if rows.decided is None else [rows.decided])]
        ticks = [each.days if each.kind == "date" else each.micros for each in times]
        ticks += [] if rows.period is None else [rows.period]
        ordered, self.given = sorted_with_order([*entity_columns, *ticks], rows.length)
        opens_entity = starts(ordered[: len(entity_columns)], rows.length)
        self._ticks = ordered[len(entity_columns) :]
        first_rows = self.given[np.flatnonzero(opens_entity)]
        self.entities = pa.table({key: plain(rows.keys[key].take(first_rows)) for key in keys})
        opens = opens_entity | starts(self._ticks, rows.length)
        self.opens = opens if np.count_nonzero(opens) <= _MOST_DISTINCT * rows.length else None
        """Which rows in `given` are answered; the others repeat the row before. None if all are."""
        if self.opens is not None:
            kept = np.flatnonzero(opens)
            opens_entity, self._ticks = opens_entity.take(kept), [column.take(kept) for column in self._ticks]
        self.length, self._rows = len(opens_entity), rows
        self.entity_rows = np.append(np.flatnonzero(opens_entity), self.length)

    @lazy
    def places(self) -> Array:
        """For each row as it was given, which distinct row answers it."""
        places = np.empty(len(self.given), np.int64)
        numbers = None if self.opens is None else numbered(self.opens)

        def scatter(part: slice) -> None:
            places[self.given[part]] = np.arange(part.start, part.stop) if numbers is None else numbers[part]

        in_chunks(scatter, len(places))
        return places

    def first_row_from(self, key: tuple[object, ...], names: Sequence[str]) -> int:
        """Where the entities at or past these leading keys start."""
        return int(self.entity_rows[KeyRange(high=key).rows(self._filled_entities, names).stop])

    def entities_in(self, part: slice) -> tuple[pa.Table, Array]:
        """Those of these distinct rows, and how many of the rows are each one's."""
        first, last = np.searchsorted(self.entity_rows, [part.start, part.stop - 1], "right") - 1
        edges = np.clip(self.entity_rows[first : last + 2], part.start, part.stop)
        keyed = self.entities.num_columns
        return self.entities.take(np.arange(first, last + 1)) if keyed else self.entities, np.diff(edges)

    def times_in(self, part: slice) -> Rows:
        """These distinct rows, without their keys."""
        ticks, rows = (column[part] for column in self._ticks), self._rows

        def like(times: Times) -> Times:
            return Times.of_days(next(ticks)) if times.kind == "date" else Times(times.kind, next(ticks))

        cutoffs = tuple(map(like, rows.cutoffs))
        return Rows(
            part.stop - part.start, {}, rows.decided and like(rows.decided), cutoffs, next(ticks, None)
        )

    @lazy
    def _filled_entities(self) -> pa.Table:
        return pa.table(list(map(_filled, self.entities.columns)), self.entities.column_names)


def _filled(column: Column) -> Column:
    if not column.null_count:
        return column
    return plain(column).fill_null(0 if pa.types.is_integer(column.type) else "")


def _sortable(column: Column) -> list[Array]:
    """A missing key sorts as a stand-in does, and stays apart from it."""
    missing = [column.is_null().to_numpy(zero_copy_only=False).view(np.int8)] if column.null_count else []
    return [integers(_filled(column)), *missing]
