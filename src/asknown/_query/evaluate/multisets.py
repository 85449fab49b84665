"""The values of each window as a multiset, for the statistics that need their order or their frequencies.

Values are replaced by their ranks, so all the work is on integers and leaves no rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view

from asknown._query.evaluate.lifetimes import Lifetimes
from asknown._query.values import Values, picked
from asknown._storage.arrays import group_ids, starts
from asknown._storage.columns import plain
from asknown._storage.sorting import sort_order
from asknown._time.times import Array

SHORT = 64
"""Windows of up to this many periods are sorted one by one."""


class Factorised(NamedTuple):
    """Some values as their places among the `distinct` ones, which are sorted. A null lies past them all."""

    codes: Array
    distinct: Values

    @classmethod
    def of(cls, values: Values) -> Factorised:
        if isinstance(values, np.ndarray):
            if 2 * np.count_nonzero(first := starts([values], len(values))) < len(values):
                runs = cls.of(values.compress(first))  # Only one value of each run needs sorting.
                return runs._replace(codes=runs.codes.take(group_ids(first)))
            distinct, codes = np.unique(values + 0.0, return_inverse=True)  # Adding 0 turns -0.0 into 0.0.
            return cls(codes.astype(np.int32), distinct[~np.isnan(distinct)])
        distinct = plain(values).drop_null().unique().sort()
        return cls(pc.index_in(values, distinct).fill_null(len(distinct)).to_numpy(), distinct)

    def decoded(self, codes: Array) -> Array:
        """The numbers that some codes stand for."""
        distinct = self.distinct if isinstance(self.distinct, np.ndarray) else self.distinct.to_numpy()
        return np.append(distinct, np.nan).take(codes, mode="clip")


@dataclass(eq=False)
class Multisets:
    """The windows in `lifetimes`, over items that have these values. Nulls are skipped."""

    values: Factorised
    lifetimes: Callable[[], Lifetimes]

    def nth(self, n: Array) -> Array:
        """The nth smallest code of each window, counting from 0. Each row of `n` is answered at once."""
        n, found = n.copy(), np.zeros(n.shape, np.int64)

        def has_bit(bit: int, without: Array) -> Array:
            passes = n >= without
            np.subtract(n, without * passes, out=n)
            np.add(found, passes * bit, out=found)
            return passes

        self._descend(has_bit)
        return found

    def below(self, codes: Array) -> Array:
        """How many of each window's codes are less than the one given. Each row is answered at once."""
        found = np.zeros(codes.shape, np.int64)

        def has_bit(bit: int, without: Array) -> Array:
            passes = (codes & bit) > 0
            np.add(found, without * passes, out=found)
            return passes

        self._descend(has_bit)
        return found

    def distinct(self) -> Array:
        """How many different values each window holds."""
        return self._tallies[0].total(np.ones(len(self._tallies[1]), np.int64))

    def commonest(self) -> Values:
        """Each window's most frequent value, and the least of them if several are."""
        (spells, counts), kinds = self._tallies, len(self.values.distinct)
        best = spells.extreme(np.fmin, (spells.item - counts * kinds).astype(float))
        return picked(self.values.distinct, best % max(kinds, 1))

    @cached_property
    def _coded(self) -> Lifetimes:
        """The lifetimes of the values, each with its code in place of its item."""
        lifetimes = self.lifetimes()
        codes = self.values.codes.take(lifetimes.item)
        return lifetimes._replace(item=codes).where(codes < len(self.values.distinct))

    @cached_property
    def _tallies(self) -> tuple[Lifetimes, Array]:
        """The spells in which a value occurs a constant number of times, and that number."""
        coded = self._coded
        # Neighbours that are alike, such as the lines of one basket, enter and leave together.
        first = starts([coded.item, coded.enter, coded.leave], len(coded.item))
        copies = np.diff(np.flatnonzero(np.append(first, True)))
        codes, enter, leave, windows = coded.where(first)
        codes, window = np.tile(codes, 2), np.concatenate([enter, leave])
        order = sort_order([codes, window], len(codes))
        counts, window = np.cumsum(np.concatenate([copies, -copies]).take(order))[:-1], window.take(order)
        kept = np.flatnonzero((counts > 0) & (window[:-1] < window[1:]))
        spells = Lifetimes(codes.take(order.take(kept)), window.take(kept), window.take(kept + 1), windows)
        return spells, counts.take(kept)

    def _changes(self) -> tuple[Array, Array]:
        """The entries and exits in order of window, and how many of them each window has seen.

        An entry is twice its code, and an exit is one more.
        """
        codes, enter, leave, windows = self._coded
        packed = np.concatenate([enter, leave], dtype=np.int64)
        packed <<= 32
        packed[: len(codes)] += codes * 2
        packed[len(codes) :] += codes * 2 + 1
        packed.sort()
        return packed.astype(np.int32), np.searchsorted(packed, np.arange(1, windows + 1) << 32)

    def _descend(self, has_bit: Callable[[int, Array], Array]) -> None:
        """Walks down a wavelet matrix of the entries and exits, from the codes' highest bit to their lowest.

        A window holds what entered before it and has not left. At each bit, `has_bit` is told how many of
        its values still in question lack that bit, and says whether to go on among those that have it.
        Whatever enters also leaves, so the values that are out of the question cancel in the running sum.
        """
        changes, place = self._changes()
        running, steps = np.zeros(len(changes) + 1, np.int64), np.empty(len(changes), np.int64)
        for power in reversed(range(len(self.values.distinct).bit_length())):
            lacks = (changes & (2 << power)) == 0
            # One running sum counts the changes in its lower half, and entries less exits in its upper half.
            np.multiply(changes & 1, -2 << 32, out=steps, dtype=np.int64)
            steps += 1 + (1 << 32)
            steps *= lacks
            np.cumsum(steps, out=running[1:])
            before = running.take(place)
            passes = has_bit(1 << power, before >> 32)
            before &= 0xFFFFFFFF
            place = before + passes * (place + np.count_nonzero(lacks) - 2 * before)
            changes = np.concatenate([changes.compress(lacks), changes.compress(~lacks)])


@dataclass(eq=False)
class ShortMultisets(Multisets):
    """Where every run of `length` items is a window, and that is short, looking at each is quicker."""

    length: int

    def nth(self, n: Array) -> Array:
        n = np.clip(n, 0, self.length - 1)
        return self._sorted.take(n + np.arange(0, self._sorted.size, self.length))

    def below(self, codes: Array) -> Array:
        found, codes = np.zeros(codes.shape, np.uint8), codes.astype(np.int32)
        for column in self._windows.T:
            found += (column < codes).view(np.uint8)
        return found.astype(np.int64)

    @property
    def _windows(self) -> Array:
        return sliding_window_view(self.values.codes, self.length)

    @cached_property
    def _sorted(self) -> Array:
        found = self._windows.copy()
        found.sort()
        return found
