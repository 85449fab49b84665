"""Windows seen from the side of their items: each item counts for an unbroken range of the windows.

That also describes windows with holes, such as an event that has happened but is not yet reported. So one
pass over the items answers for all the windows, however long they are.
"""

from typing import NamedTuple

import numpy as np

from asknown._storage.arrays import expand_ranges
from asknown._storage.sorting import sort_order
from asknown._time.times import Array


class Lifetimes(NamedTuple):
    """Item `item[i]` counts for the windows `enter[i]:leave[i]`. An item that comes back is listed again."""

    item: Array
    enter: Array
    leave: Array
    windows: int
    """How many there are."""

    @classmethod
    def of_slices(cls, start: Array, stop: Array) -> Lifetimes:
        """For windows that hold the items `start:stop`. It is quick where neighbouring windows are alike."""
        now = np.append(start, 0), np.append(stop, 0)
        before = np.roll(now[0], 1), np.roll(now[1], 1)
        (item, enter), (_, leave) = _only_in(now, before), _only_in(before, now)
        return cls(item, enter, leave, len(start))

    @classmethod
    def of(cls, enter: Array, leave: Array, windows: int) -> Lifetimes:
        """Given a range of the windows for each item, which may be empty."""
        return cls(np.arange(len(enter)), enter, leave, windows).where(enter < leave)

    def where(self, keep: Array) -> Lifetimes:
        """Only the lifetimes for which `keep` is true."""
        if keep.all():
            return self
        kept = np.flatnonzero(keep)
        return Lifetimes(self.item.take(kept), self.enter.take(kept), self.leave.take(kept), self.windows)

    def during(self, enter: Array, leave: Array) -> Lifetimes:
        """Only as far as they overlap these ranges, of which there is one for each item."""
        enter, leave = np.maximum(self.enter, enter[self.item]), np.minimum(self.leave, leave[self.item])
        return Lifetimes(self.item, enter, leave, self.windows).where(enter < leave)

    def total(self, integers: Array) -> Array:
        """Each window's sum, given an integer for each lifetime."""
        steps = np.zeros(self.windows + 1, np.int64)
        np.add.at(steps, self.enter, integers)
        np.subtract.at(steps, self.leave, integers)
        return np.cumsum(steps)[:-1]

    def extreme(self, combine: np.ufunc, values: Array) -> Array:
        """Each window's greatest or least, given a value for each lifetime. It is NaN for an empty window.

        Two spans of a power of two cover each lifetime, and each span hands its value down to its halves.
        """
        powers = np.frexp(self.leave - self.enter)[1] - 1
        found = np.full(self.windows, np.nan)
        for power in range(powers.max(initial=-1), -1, -1):
            span, own = 1 << power, np.flatnonzero(powers == power)
            found[span:] = combine(found[span:], found[:-span])
            for start in (self.enter.take(own), self.leave.take(own) - span)[: 1 + bool(power)]:
                combine.at(found, start, values.take(own))
        return found


def _only_in(these: tuple[Array, Array], others: tuple[Array, Array]) -> tuple[Array, Array]:
    """The items that each of these slices has and the other lacks, and that slice's number, in order of item."""
    (start, stop), (other_start, other_stop) = these, others
    low = np.stack([start, np.maximum(start, other_stop)], axis=1).ravel()
    high = np.stack([np.minimum(stop, other_start), stop], axis=1).ravel()
    item, piece = expand_ranges(low, np.maximum(high - low, 0))
    order = sort_order([item], len(item))
    return item.take(order), piece.take(order) >> 1
