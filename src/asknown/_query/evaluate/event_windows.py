"""The facts that statistics are made of, for windows over an event log.

Such windows have no common length to double, so sums are differences of running sums. Those are kept in
fixed point, so that an event outside a window leaves no rounding in it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from asknown._lazy import Memo, lazy
from asknown._query.evaluate import precise
from asknown._query.fetch.event_ranges import Ranges
from asknown._query.values import Values, is_null, numbers, picked
from asknown._time.times import Array

_LIMB_BITS = 26  # so that 2**27 limbs add up exactly in a float

Limb = tuple[float, Array]
"""A unit, and the running sum of how many such units each value holds."""


@dataclass(eq=False)
class EventValues:
    """An operand's value for each version of an event. Windows of all lengths share its running sums."""

    values: Values

    @lazy
    def counts(self) -> Array:
        missing = is_null(self.values)
        return _running(~missing) if missing.any() else np.arange(len(missing) + 1)

    @lazy
    def sums(self) -> list[Limb]:
        return list(_limbs(self._zeroed))

    @lazy
    def squares(self) -> list[Limb]:
        return [limb for part in precise.product(self._zeroed, self._zeroed) for limb in _limbs(part)]

    @lazy
    def _zeroed(self) -> Array:
        values = numbers(self.values)
        return np.where(missing, 0, values) if (missing := np.isnan(values)).any() else values


@dataclass(eq=False)
class EventWindows(Memo):
    """A window for each of `length` readings. Nulls are skipped."""

    operand: EventValues
    ranges: Sequence[Ranges]
    length: int

    def count(self) -> Array:
        return self.remembered("count", lambda: self._each(lambda found: found.total(self.operand.counts)))

    def total(self) -> Array:
        return self.remembered("total", lambda: sum(self._parts(self.operand.sums), np.zeros(self.length)))

    def squares(self) -> Array:
        sums, squares = self._parts(self.operand.sums), self._parts(self.operand.squares)
        return precise.squared_deviations(sums, squares, self.count())

    def extreme(self, greatest: bool) -> Array:
        combine, values = np.fmax if greatest else np.fmin, numbers(self.operand.values)
        return self._each(lambda found: found.extreme(combine, values))

    def last(self) -> Values:
        values = self.operand.values
        places = np.where(is_null(values), np.nan, np.arange(len(values)))
        return picked(values, self._each(lambda found: found.extreme(np.fmax, places)))

    def _parts(self, limbs: list[Limb]) -> Iterator[Array]:
        for unit, running in limbs:
            units = self._each(lambda found, running=running: found.total(running))  # type: ignore[misc]
            yield units * unit if np.isfinite(unit) else np.where(units, np.nan, 0)

    def _each(self, read: Callable[[Ranges], Array]) -> Array:
        result = np.empty(self.length)
        for found in self.ranges:
            result[found.order] = read(found)
        return result


def _limbs(values: Array) -> Iterator[Limb]:
    """Cuts the values into whole numbers of units. The infinite unit counts those that overflowed."""
    while not (largest := np.maximum(values.max(initial=0), -values.min(initial=0))) < 2.0**-1014:
        if not np.isfinite(largest):
            finite = np.isfinite(values)
            yield np.inf, _running(~finite)
            values = np.where(finite, values, 0)
            continue
        unit = 2.0 ** ((int(np.frexp(largest)[1]) - 1) // _LIMB_BITS * _LIMB_BITS)
        units = (values if unit == 1 else values * (1 / unit)).astype(np.int64)
        yield unit, _running(units)
        values = values - (units if unit == 1 else units * unit)


def _running(integers: Array) -> Array:
    running = np.empty(len(integers) + 1, np.int64)
    running[0] = 0
    np.cumsum(integers, out=running[1:])
    return running
