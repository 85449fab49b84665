"""Exponentially weighted sums over an event log, exact in the way that other windows' sums are.

Time is cut into eras of 64 half-lives, and each event is weighed against the start of its own. A reading adds
the era of its newest event and the one before. What is older weighs less than a float can tell.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from asknown._query.evaluate import precise
from asknown._query.evaluate.event_windows import EventWindows, exact_parts, limbs
from asknown._query.values import blank
from asknown._storage.sorting import sort_order
from asknown._time.times import Array

_HALF_LIVES = 64
_FAINTEST = -900  # Weights stop fading at this power of two, so that their ratios outlast a long silence.
_LEAST_FREEDOM = 2.0**-50


@dataclass(eq=False)
class FadingEvents:
    """Windows in which an event's weight halves with each `half_life`. Times are microseconds from one origin."""

    windows: EventWindows
    happened: Array
    """For each version."""
    now: Array
    """For each window."""
    half_life: int

    def count(self) -> Array:
        return self._weight[0] * self._scale

    def freedom(self) -> Array:
        """It is null where all but the newest event have faded too far for a variance to be found."""
        squares = self._sum(precise.product(self._weights, self._weights), power=2)
        one = np.ones(len(self.now)), np.zeros(len(self.now))
        freedom = -precise.deviations(self._weight, self._weight, squares, one) / self._weight[0]
        return blank(freedom, freedom < _LEAST_FREEDOM * self._weight[0]) * self._scale

    def total(self) -> Array:
        return self._total[0] * self._scale

    def squares(self) -> Array:
        rounded, error = precise.product(self._weights, self._values)
        squares = self._sum([*precise.product(rounded, self._values), error * self._values])
        return (
            np.maximum(precise.deviations(self._total, self._total, squares, self._weight), 0) * self._scale
        )

    @property
    def _era(self) -> int:
        return min(_HALF_LIVES * self.half_life, 2**62)

    @cached_property
    def _newest_era(self) -> Array:
        newest = np.nan_to_num(self.windows.edge(newest=True), nan=-1).astype(np.int64)
        return np.append(self.happened, 0).take(newest) // self._era

    @cached_property
    def _scale(self) -> Array:
        """The weight of the start of the newest era."""
        return np.exp2(np.maximum((self._newest_era * self._era - self.now) / self.half_life, _FAINTEST))

    @cached_property
    def _changes(self) -> tuple[Array, Array, list[Array]]:
        """The entries and exits in order of era and window: their versions and their signs.

        Then how many come by each window in its two eras. An earlier era's entries and exits cancel.
        """
        item, enter, leave, windows = self.windows.lifetimes
        items = np.tile(item, 2)
        key = self.happened.take(items) // self._era * (windows + 1) + np.concatenate([enter, leave])
        order = sort_order([key], len(key))
        key, wanted = key.take(order), self._newest_era * (windows + 1) + np.arange(windows)
        places = [np.searchsorted(key, wanted - back * (windows + 1), "right") for back in (0, 1)]
        return items.take(order), np.where(order < len(item), 1.0, -1.0), places

    @cached_property
    def _weights(self) -> Array:
        return np.exp2(self.happened.take(self._changes[0]) % self._era / self.half_life)

    @cached_property
    def _values(self) -> Array:
        return self.windows.operand.zeroed.take(self._changes[0])

    @cached_property
    def _weight(self) -> precise.Sum:
        return self._sum([self._weights])

    @cached_property
    def _total(self) -> precise.Sum:
        return self._sum(precise.product(self._weights, self._values))

    def _sum(self, parts: Iterable[Array], power: int = 1) -> precise.Sum:
        """Each window's sum of something that grows with this power of the weights."""
        _, signs, places = self._changes

        def terms(part: Array) -> Iterator[Array]:
            """They are made as they are added, since all of them together are many times as large as the log."""
            for unit, sums in limbs([part * signs]):
                for back, place in enumerate(places):
                    for exact in exact_parts(sums.take(place), unit):
                        yield exact * 2.0 ** (-_HALF_LIVES * back * power)

        total, error = precise.added(chain.from_iterable(map(terms, parts)), len(self.now))
        return total + error, error - ((total + error) - total)
