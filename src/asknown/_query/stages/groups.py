"""Statistics of groups of values. A group's answer depends on its own values alone, to the last bit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asknown._query.values import Values, defined, is_null, numbers
from asknown._storage.arrays import starts
from asknown._storage.sorting import sort_order
from asknown._time.times import Array

PER_MEMBER = ("rank", "zscore")
"""The statistics that have an answer for each member. The others have one for each group."""

_BLOCK = 2**15
_LARGEST = np.finfo(np.float64).max


def as_floats(values: Values, kind: str) -> Array:
    """Text can only be counted, so any number stands for it."""
    return np.where(is_null(values), np.nan, 1) if kind == "text" else numbers(values)


@dataclass(eq=False)
class Groups:
    """Each statistic takes a float for each member, and skips nulls."""

    ids: Array
    """Each member's group."""
    size: int
    """How many groups there are. Some may be empty."""

    def statistic(self, name: str, values: Array) -> Array:
        """The answers, and then a null, which index -1 finds."""
        with np.errstate(all="ignore"):
            return np.append(getattr(self, name)(values), np.nan)

    def count(self, values: Array) -> Array:
        return np.bincount(self.ids, ~np.isnan(values), self.size)

    def sum(self, values: Array) -> Array:
        total = np.bincount(self.ids, np.where(np.isnan(values), 0, values), self.size)
        return defined(np.where(self.count(values) > 0, total, np.nan))

    def mean(self, values: Array) -> Array:
        return self.sum(values) / self.count(values)

    def min(self, values: Array) -> Array:
        return self._extreme(np.fmin, values)

    def max(self, values: Array) -> Array:
        return self._extreme(np.fmax, values)

    def std(self, values: Array) -> Array:
        return self._spread(self._deviations(values))

    def zscore(self, values: Array) -> Array:
        deviations = self._deviations(values)
        return defined(deviations / self._spread(deviations).take(self.ids))

    def median(self, values: Array) -> Array:
        found, counts = np.full(self.size, np.nan), self.count(values).astype(np.int64)
        for groups, _, table in self._tables(values):
            table.sort()
            row, count = np.arange(len(groups)), counts[groups]
            low, high = table[row, (count - 1) // 2], table[row, count // 2]
            found[groups] = low + (high - low) * 0.5
        return defined(found)

    def rank(self, values: Array) -> Array:
        found = np.empty(len(values) + 1)
        for _, members, table in self._tables(values):
            order, width = table.argsort(), table.shape[1]
            order += np.arange(0, table.size, width)[:, None]
            opens = starts([table.take(order.ravel())], table.size)
            opens[::width] = True
            ties = np.diff(np.flatnonzero(opens), append=table.size)
            places = np.broadcast_to(np.arange(1.0, width + 1), table.shape)[opens.reshape(table.shape)]
            found[members.take(order.ravel())] = (places + (ties - 1) / 2).repeat(ties)
        return np.where(np.isnan(values), np.nan, found[:-1])

    def _extreme(self, combine: np.ufunc, values: Array) -> Array:
        found = np.full(self.size, np.nan)
        combine.at(found, self.ids, values)
        return found

    def _deviations(self, values: Array) -> Array:
        """They are measured from a member first, so that equal values deviate by exactly nothing."""
        values = values - self.min(values).take(self.ids)
        return values - self.mean(values).take(self.ids)

    def _spread(self, deviations: Array) -> Array:
        return np.sqrt(self.sum(deviations**2) / (self.count(deviations) - 1))

    def _tables(self, values: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Some groups, their members, and their values, with a row for each group.

        Infinity stands for null, since it sorts last and NumPy sorts it several times faster than NaN.
        """
        sortable = np.fmin(np.minimum(np.append(values, np.nan), _LARGEST), np.inf)
        for groups, members in self._layout:
            yield groups, members, sortable.take(members)

    @cached_property
    def _layout(self) -> list[tuple[Array, Array]]:
        """Groups of about one size share a table that fits the processor's cache. Short rows end in -1."""
        order, sizes = sort_order([self.ids], len(self.ids)), np.bincount(self.ids, minlength=self.size)
        first, bits, layout = np.cumsum(sizes) - sizes, np.frexp(sizes)[1], []
        for power in np.unique(bits[sizes > 0]).tolist():
            alike, step = np.flatnonzero(bits == power), max(_BLOCK >> power, 1)
            for groups in np.split(alike, np.arange(step, len(alike), step)):
                column = np.arange(sizes[groups].max())
                members = order.take(first[groups, None] + column, mode="clip")
                layout.append((groups, np.where(column < sizes[groups, None], members, -1)))
        return layout
