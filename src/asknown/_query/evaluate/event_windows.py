"""The facts that statistics are made of, for windows over an event log.

Such windows have no common length to double, so sums are differences of running sums. Those are kept in
fixed point, so that an event outside a window leaves no rounding in it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from asknown._memo import Memo
from asknown._query.evaluate import precise
from asknown._query.evaluate.lifetimes import Lifetimes
from asknown._query.evaluate.multisets import Factorised, Multisets
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.statistics import Comoments
from asknown._query.fetch.event_ranges import Ranges
from asknown._query.values import LARGEST_EXACT, Values, blank, is_null, numbers
from asknown._storage.budget import pooled
from asknown._time.duration import DAY
from asknown._time.times import Array

_LIMB_BITS = 36  # A window of 2**27 events then adds up within 64 bits.
# The units are 2**12 and every 36th power from it. Everyday floats, from 0.004 to 4,096, then take two limbs.
_LIMB_ORIGIN = 12
_LEAST_UNIT = 2.0 ** (_LIMB_ORIGIN - 28 * _LIMB_BITS)  # The next one's reciprocal would overflow.
_BLOCK = 2**15  # So many values are cut at a time, while they are in the processor's cache.
_MOST_OVERLAP = 32

Limb = tuple[float, Array]
"""A unit, and the running sum of how many such units each value holds."""


@dataclass(eq=False)
class EventValues(Memo):
    """An operand's value for each version of an event. Windows of all lengths share its running sums."""

    values: Values
    read: Callable[[Series | None], Values] | None = None
    """Gives another series' values for the same versions or, for none, their times in microseconds."""

    @cached_property
    def missing(self) -> Array:
        return is_null(self.values)

    @cached_property
    def counts(self) -> Array:
        return running(~self.missing) if self.missing.any() else np.arange(len(self.missing) + 1)

    @cached_property
    def zeroed(self) -> Array:
        return np.where(self.missing, 0, numbers(self.values)) if self.missing.any() else numbers(self.values)

    @cached_property
    def sums(self) -> list[Limb]:
        return limbs([self.zeroed])

    @cached_property
    def squares(self) -> list[Limb]:
        return limbs(precise.product(self.zeroed, self.zeroed))

    @cached_property
    def factorised(self) -> Factorised:
        return Factorised.of(self.values)

    def beside(self, other: Series | None) -> tuple[EventValues, list[Limb]]:
        """Another series, or else the time, wherever the operand has a value; and their products."""

        def compute() -> tuple[EventValues, list[Limb]]:
            assert self.read is not None
            partner = EventValues(blank(self.read(other), self.missing))
            return partner, limbs(precise.product(self.zeroed, partner.zeroed))

        return self.remembered(other, compute)


@dataclass(eq=False)
class EventWindows(Memo):
    """A window for each of some readings. Nulls are skipped."""

    operand: EventValues
    members: Ranges | Lifetimes
    """Which versions each window holds."""

    def __len__(self) -> int:
        return self.members.windows if isinstance(self.members, Lifetimes) else len(self.members.order)

    def count(self) -> Array:
        def compute() -> Array:
            if (whole := self._unbroken) and not self.operand.missing.any():
                return whole.high - whole.low
            return self._total(self.operand.counts)

        return self.remembered("count", lambda: compute().astype(float))

    def freedom(self) -> Array:
        return np.maximum(self.count() - 1, 0)

    def total(self) -> Array:
        parts = (in_units(self._total(sums), unit) for unit, sums in self.operand.sums)
        return self.remembered("total", lambda: sum(parts, np.zeros(len(self))))

    def squares(self) -> Array:
        return np.maximum(self._deviations(self.operand, self.operand, self.operand.squares), 0)

    def extreme(self, greatest: bool) -> Array:
        return self._extreme(greatest, numbers(self.operand.values))

    def arg_extreme(self, greatest: bool) -> Array:
        codes, size = self.operand.factorised.codes.astype(np.int64), len(self.operand.values)
        ranked = ((-codes if greatest else codes) * size + np.arange(size)).astype(float)
        place = self._extreme(False, blank(ranked, self.operand.missing)) % max(size, 1)
        before = by_place(self.lifetimes, size).below(np.nan_to_num(place).astype(np.int64))
        return blank(before.astype(float), np.isnan(place))

    def edge(self, newest: bool) -> Array:
        members, operand = self._unbroken, self.operand
        if members is None:
            return self._extreme(newest, blank(np.arange(len(operand.values), dtype=float), operand.missing))
        number = operand.counts.take(members.high) - 1 if newest else operand.counts.take(members.low)
        place = (
            np.append(np.flatnonzero(~operand.missing), -1).take(number) if operand.missing.any() else number
        )
        return blank(place.astype(float), self.count() == 0)

    def values(self) -> Values:
        return self.operand.values

    def multisets(self) -> Multisets:
        lifetimes = self.lifetimes
        return Multisets(self.operand.factorised, lambda: lifetimes)

    def with_other(self, other: Series | None) -> Comoments:
        partner, products = self.operand.beside(other)
        yy = np.maximum(self._deviations(partner, partner, partner.squares), 0)
        return Comoments(self.squares(), yy, self._deviations(self.operand, partner, products))

    def with_time(self) -> Comoments:
        xx, yy, xy = self.with_other(None)
        return Comoments(xx, yy / DAY / DAY, xy / DAY)

    @cached_property
    def lifetimes(self) -> Lifetimes:
        """Of the versions that have a value."""
        members = self.members
        if isinstance(members, Ranges):
            members = Lifetimes.of(*members.lifetimes(len(self.operand.values)), len(self))
        return members.where(~self.operand.missing.take(members.item))

    @property
    def _unbroken(self) -> Ranges | None:
        """The windows as plain slices of the versions, if none of them has a hole."""
        return self.members if isinstance(self.members, Ranges) and not len(self.members.absent) else None

    def _extreme(self, greatest: bool, values: Array) -> Array:
        """Where slices overlap little, it is quicker to go through each."""
        combine, whole = np.fmax if greatest else np.fmin, self._unbroken
        if whole and (sizes := whole.high - whole.low).sum() < _MOST_OVERLAP * len(values):
            held, found = np.flatnonzero(sizes > 0), np.full(len(self), np.nan)
            # `reduceat` takes no edge past the last value, so each slice's own last value is added afterwards.
            last = whole.high.take(held) - 1
            edges = np.stack([whole.low.take(held), last], axis=1).ravel()
            found[held] = combine(combine.reduceat(values, edges)[::2], values.take(last))
            return found
        return self.lifetimes.extreme(combine, values.take(self.lifetimes.item))

    def _deviations(self, x: EventValues, y: EventValues, products: list[Limb]) -> Array:
        sums = (precise.added(self._parts(each), len(self)) for each in (x.sums, y.sums, products))
        return precise.deviations(*sums, weight=(self.count(), np.zeros(len(self))))  # type: ignore[misc]

    def _parts(self, limbs: list[Limb]) -> Iterator[Array]:
        return (part for unit, sums in limbs for part in exact_parts(self._total(sums), unit))

    def _total(self, sums: Array) -> Array:
        if isinstance(self.members, Ranges):
            return self.members.total(sums)
        return self.members.total(sums.take(self.members.item + 1) - sums.take(self.members.item))


def by_place(lifetimes: Lifetimes, size: int) -> Multisets:
    """The windows as sets of places among `size` versions, so that their events can be counted off."""
    places = np.arange(size, dtype=np.int32)
    return Multisets(Factorised(places, places), lambda: lifetimes)


def newest_events(found: Ranges, counted: Array, length: int, offset: int) -> Ranges | Lifetimes:
    """Of each window's `counted` events, only the `length` newest after skipping `offset`."""
    size = len(counted)
    if not len(found.absent):
        before, places = running(counted), np.append(np.flatnonzero(counted), size)
        low, high = before.take(found.low), before.take(found.high) - offset
        start, stop = (places.take(np.maximum(edge, low)) for edge in (high - length, high))
        return found._replace(low=start, high=stop)
    enter, leave = found.lifetimes(size)
    leave[~counted] = 0
    lifetimes, held = Lifetimes.of(enter, leave, len(found.order)), found.total(running(counted))
    wanted = np.stack([held - offset - length, held - offset])
    places = np.where(wanted < held, by_place(lifetimes, size).nth(wanted), found.high)
    start, stop = np.where(wanted > 0, places, found.low)
    return Lifetimes.of_slices(start, stop).during(enter, leave)


def limbs(parts: Iterable[Array]) -> list[Limb]:
    """Cuts the values into whole numbers of units. The infinite unit counts those that overflowed.

    The units are the same for any values, so those outside a window cannot change how its sum is rounded.
    """
    found: list[Limb] = []
    for values in parts:
        sums: dict[float, Array] = {}
        for start in range(0, len(values), _BLOCK):
            cut, block = dict(_cut(values[start : start + _BLOCK])), slice(start + 1, start + 1 + _BLOCK)
            for unit in cut.keys() - sums.keys():
                sums[unit] = pooled(len(values) + 1, np.dtype(np.int64))
                sums[unit][: start + 1] = 0
            for unit, so_far in sums.items():
                if unit in cut:
                    cut[unit][:1] += so_far[start]
                    np.cumsum(cut[unit], out=so_far[block])
                else:
                    so_far[block] = so_far[start]
        found += [(unit, sums[unit]) for unit in sorted(sums, reverse=True)]
    return found


def _cut(values: Array) -> Iterator[tuple[float, Array]]:
    while not (largest := np.maximum(values.max(), -values.min())) < _LEAST_UNIT:
        if not np.isfinite(largest):
            finite = np.isfinite(values)
            yield np.inf, (~finite).astype(np.int64)
            values = np.where(finite, values, 0)
            continue
        power = math.frexp(largest)[1] - 1
        unit = 2.0 ** (power - (power - _LIMB_ORIGIN) % _LIMB_BITS)
        units = values * (1 / unit)
        yield unit, np.trunc(units, out=units).astype(np.int64)
        units *= unit
        values = np.subtract(values, units, out=units)


def in_units(units: Array, unit: float) -> Array:
    """What so many of a limb's units are worth."""
    return units * unit if np.isfinite(unit) else np.where(units, np.nan, 0)


def exact_parts(units: Array, unit: float) -> Iterator[Array]:
    """The same as `in_units`, in parts that each fit a float."""
    low = units & (1 << 26) - 1
    if np.abs(units).max(initial=0) > LARGEST_EXACT:
        yield in_units(np.where(np.abs(units) > LARGEST_EXACT, units - low, 0), unit)
        units = np.where(np.abs(units) > LARGEST_EXACT, low, units)
    yield in_units(units, unit)


def running(integers: Array) -> Array:
    """The running sum, from 0."""
    sums = np.empty(len(integers) + 1, np.int64)
    sums[0] = 0
    np.cumsum(integers, out=sums[1:])
    return sums
