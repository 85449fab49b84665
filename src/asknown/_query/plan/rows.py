"""The rows that a job is asked about, and the order in which it answers them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from asknown._query.values import Values
from asknown._storage.arrays import starts
from asknown._storage.columns import ArrowColumn, integers, plain, whole
from asknown._storage.factorise import factorise
from asknown._storage.keys import KeyRange
from asknown._storage.sorting import is_sorted
from asknown._time.calendar import Calendar
from asknown._time.times import Array, Times


@dataclass(frozen=True)
class Rows:
    length: int
    keys: Mapping[str, ArrowColumn]
    decided: Times | None = None
    cutoffs: tuple[Times, ...] = ()
    """Further cutoffs beside the view's, each with a time for every row."""
    period: Array | None = None
    supplied: Mapping[str, Values] = field(default_factory=dict)
    """The columns of supplied terms."""

    def take(self, index: Array | slice) -> Rows:
        return Rows(
            len(range(self.length)[index]) if isinstance(index, slice) else len(index),
            {name: c[index] if isinstance(index, slice) else c.take(index) for name, c in self.keys.items()},
            self.decided and self.decided.take(index),
            tuple(cutoffs.take(index) for cutoffs in self.cutoffs),
            None if self.period is None else self.period[index],
            {
                name: c[index] if isinstance(index, slice) else c.take(index)
                for name, c in self.supplied.items()
            },
        )


class Order:
    """The rows sorted by entity and time. `places` has each given row's place among them, which repeats may share."""

    def __init__(self, rows: Rows, keys: Sequence[str], grain: Calendar | None) -> None:
        """With a `grain`, each decision moves to the start of its period on that calendar, so that more rows repeat."""
        self._rows, self._grain, encoded = rows, grain, [_Key(rows.keys[key]) for key in keys]
        entity_columns = [column for key in encoded for column in key.integers]
        ticks = [_ticks(cutoffs) for cutoffs in rows.cutoffs]
        if rows.decided is not None:
            ticks.append(grain.period_holding(rows.decided) if grain else _ticks(rows.decided))
        ticks += [] if rows.period is None else [rows.period]
        ticks += [np.arange(rows.length)] if rows.supplied else []  # each row has values of its own
        ordered, self.places = factorise([*entity_columns, *ticks], rows.length)
        self.length, self._ticks = len(ordered[0]), ordered[len(entity_columns) :]
        first = np.flatnonzero(starts(ordered[: len(entity_columns)], self.length))
        columns = (column.take(first) for column in ordered)
        self.entities = pa.table(
            {
                name: key.values(*islice(columns, len(key.integers)))
                for name, key in zip(keys, encoded, strict=True)
            }
        )
        self.entity_rows = np.append(first, self.length)

    @property
    def is_as_given(self) -> bool:
        """Whether the given rows were already distinct and in this order."""
        return self.length == len(self.places) and is_sorted([self.places])

    def first_row_from(self, key: tuple[object, ...], names: Sequence[str]) -> int:
        """Finds the first row of the entities that lie at or past these leading keys."""
        return int(self.entity_rows[KeyRange(high=key).rows(self._filled_entities, names).stop])

    def entities_in(self, part: slice) -> tuple[pa.Table, Array]:
        """Gives the entities of these sorted rows, and how many of the rows each entity has."""
        first, last = np.searchsorted(self.entity_rows, [part.start, part.stop - 1], "right") - 1
        edges = np.clip(self.entity_rows[first : last + 2], part.start, part.stop)
        keyed = self.entities.num_columns
        return self.entities.take(np.arange(first, last + 1)) if keyed else self.entities, np.diff(edges)

    def times_in(self, part: slice) -> Rows:
        """Gives these sorted rows without their keys."""
        ticks, rows = (column[part] for column in self._ticks), self._rows

        def like(times: Times) -> Times:
            return Times.of_days(next(ticks)) if times.kind == "date" else Times(times.kind, next(ticks))

        cutoffs = tuple(map(like, rows.cutoffs))
        decided = rows.decided and (
            self._grain.first_time(next(ticks)) if self._grain else like(rows.decided)
        )
        period = None if rows.period is None else next(ticks)
        supplied = {name: column.take(self._ticks[-1][part]) for name, column in rows.supplied.items()}
        return Rows(part.stop - part.start, {}, decided, cutoffs, period, supplied)

    @cached_property
    def _filled_entities(self) -> pa.Table:
        return pa.table(list(map(_filled, self.entities.columns)), self.entities.column_names)


def _ticks(times: Times) -> Array:
    return times.days if times.kind == "date" else times.micros


def _filled(column: ArrowColumn) -> ArrowColumn:
    if not column.null_count:
        return column
    return plain(column).fill_null(0 if pa.types.is_integer(column.type) else "")


class _Key:
    """A key column as integers that sort as it does.

    A null sorts as 0 or as empty text would, and a second column of integers keeps it apart from those.
    """

    def __init__(self, column: ArrowColumn) -> None:
        filled, self.names = _filled(column), None
        if not pa.types.is_integer(filled.type):
            filled = whole(filled.dictionary_encode())
            self.names = filled.dictionary.unique().sort()
        self.integers = [integers(filled)]
        if column.null_count:
            self.integers.append(column.is_null().to_numpy(zero_copy_only=False).view(np.int8))

    def values(self, integers: Array, missing: Array | None = None) -> pa.Array:
        numbers = pa.array(integers, mask=None if missing is None else missing > 0)
        return numbers if self.names is None else self.names.take(numbers)
