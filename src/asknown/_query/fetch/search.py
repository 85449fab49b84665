"""Searches in each entity's sorted times or periods.

A few searches bisect. For many, all entities' values are laid on one line, with a place for each entity and
possible value. A search then counts the occupied places before its own, which takes no loop.
"""

from functools import cached_property

import numpy as np

from asknown._query.values import Index, Mask
from asknown._storage.arrays import last_at_most, starts
from asknown._time.times import Array

# Bisecting needs no preparation, which must cost less than it saves.
_FEWEST_SEARCHES = 2000
_MOST_VALUES_EACH, _MOST_BITS_EACH = 32, 64


class RankBitvector:
    """Counts the marks before any place. It keeps them as bits, so that they fit the processor's cache."""

    def __init__(self, marked: Mask) -> None:
        self.words = np.zeros(len(marked) // 64 + 1, "<u8")
        packed = np.packbits(marked, bitorder="little")
        self.words.view(np.uint8)[: len(packed)] = packed
        self.numbers = np.bitwise_count(self.words).astype(np.int64)
        self.numbers[0] -= 1
        self.numbers = np.cumsum(self.numbers)
        self.count = self.numbers[-1] + 1

    def last_before(self, place: Index) -> Array:
        """Overwrites each place with the number of the last mark before it."""
        word = place >> 6
        place &= 63
        later = self.words.take(word)
        later >>= place.view(np.uint64)
        found = self.numbers.take(word, out=place, mode="wrap")
        found -= np.bitwise_count(later)
        return found


class SortedGroups:
    """Values that are sorted within each entity. Entity i has `values[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, values: Array, offsets: Index) -> None:
        self.values, self.offsets = values, offsets

    def last_at_most(self, entity: Index, limit: Array) -> Index:
        """Finds the index of each entity's last value up to its limit, or the index before its first."""
        if self.can_count(len(limit)):
            return self._last_before(self._place(entity, limit))
        return last_at_most(self.values, self.offsets.take(entity), self.offsets[1:].take(entity), limit)

    def can_count(self, searches: int) -> bool:
        """Says whether a bitvector of the line pays for so many searches."""
        return self._pays(searches) and self._size <= _MOST_BITS_EACH * (len(self.values) + searches)

    def can_place(self, searches: int) -> bool:
        """Says whether the line pays for so many searches, even if it is too long for a bitvector."""
        return self._pays(searches) and self._size < 2**62

    def last_below(self, entity: Index, counts: Array, limit: Array) -> Index:
        """Finds the index of the last value below each limit, or the index before the entity's first.

        The limits come grouped by entity, and `counts` has the size of each group.
        """
        low, high = self._range
        place = (entity * (high - low + 1) - low).repeat(counts)
        place += limit.clip(low, high + 1)
        if not self.can_count(len(limit)):
            return np.searchsorted(self._line(), place) - 1
        return self._last_before(place)

    def _last_before(self, place: Index) -> Index:
        number = self._marks.last_before(place)
        return number if self._marks.count == len(self.values) else self._lasts.take(number)

    def _pays(self, searches: int) -> bool:
        return searches >= _FEWEST_SEARCHES and 0 < len(self.values) <= _MOST_VALUES_EACH * searches

    def _place(self, entity: Index, limit: Array) -> Array:
        """Gives the place on the line that lies just past each limit."""
        low, high = self._range
        place = entity * (high - low + 1)
        place += 1 - low
        place += limit.clip(low - 1, high)
        return place

    @cached_property
    def _range(self) -> tuple[int, int]:
        return int(self.values.min()), int(self.values.max())

    @property
    def _size(self) -> int:
        low, high = self._range
        return (high - low + 1) * (len(self.offsets) - 1)

    def _line(self) -> Array:
        """Gives each value's place on the line."""
        low, high = self._range
        line = np.repeat(np.arange(len(self.offsets) - 1) * (high - low + 1) - low, np.diff(self.offsets))
        line += self.values
        return line

    @cached_property
    def _marks(self) -> RankBitvector:
        marked = np.zeros(self._size, bool)
        marked[self._line()] = True
        return RankBitvector(marked)

    @cached_property
    def _lasts(self) -> Array:
        """The last index of each distinct value, and then -1."""
        moves = np.append(starts([self.values], len(self.values)), True)
        moves[self.offsets] = True
        return np.roll(np.flatnonzero(moves), -1) - 1
