"""Periods as consecutive integers, and where each lies in time.

A *position* is a count of microseconds on a calendar's own line: the wall clock where periods are
made of days, UTC where they are hours or instants.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa

from asknown._time.duration import DAY, HOUR, SECOND, Duration
from asknown._time.frequency import MONTHS_IN, WEEKDAYS
from asknown._time.tabulating import tabulated
from asknown._time.times import TIMESTAMP, Array, Times
from asknown._time.zones import to_utc, to_wall

# Stand-ins for "no period" are clipped to this many years from 1970, so that nothing overflows.
_FAR = 30_000


@dataclass(frozen=True)
class Calendar:
    unit: str
    """A calendar frequency, or `instant` where each microsecond is a period."""
    zone: str | None = None

    @property
    def stamped(self) -> bool:
        return self.unit in ("h", "instant")

    @property
    def arrow_type(self) -> pa.DataType:
        return TIMESTAMP if self.stamped else pa.date32()

    def position(self, times: Times) -> Array:
        """Where each time lies. A date is its last microsecond."""
        if times.kind == "date":
            return self.from_wall(times.micros + DAY) - 1
        return self.from_utc(times.micros) if times.kind == "zoned" else self.from_wall(times.micros)

    def beginning(self, times: Times) -> Array:
        """Where each time lies, with a date at its start."""
        return self.from_wall(times.micros) if times.kind == "date" else self.position(times)

    def from_wall(self, wall: Array) -> Array:
        return to_utc(wall, self.zone) if self.stamped else wall

    def from_utc(self, utc: Array) -> Array:
        return utc if self.stamped else to_wall(utc, self.zone)

    def wall(self, position: Array) -> Array:
        return to_wall(position, self.zone) if self.stamped else position

    def utc(self, position: Array) -> Array:
        return position if self.stamped else to_utc(position, self.zone)

    def period_at(self, position: Array) -> Array:
        if self.unit in MONTHS_IN:
            return self.period_of(position // DAY)
        length, origin = self.grid
        return (position - origin) // length

    def period_holding(self, times: Times) -> Array:
        if times.kind == "date" and not self.stamped:
            return self.period_of(times.days)
        return self.period_at(self.position(times))

    def start(self, period: Array) -> Array:
        if self.unit in MONTHS_IN:
            months = np.clip(period, -12 * _FAR, 12 * _FAR) * MONTHS_IN[self.unit]
            return tabulated(_first_day, np.clip(months, -12 * _FAR, 12 * _FAR)) * DAY
        length, origin = self.grid
        far = _FAR * 365 * DAY // length
        return np.clip(period, -far, far) * length + origin

    def first_time(self, period: Array) -> Times:
        if self.stamped:
            return Times("zoned", self.start(period))
        return Times.of_days(tabulated(lambda each: (self.start(each) // DAY).astype(np.int32), period))

    def end(self, period: Array) -> Array:
        """The first position after the period. An instant has no length."""
        return self.start(period if self.unit == "instant" else period + 1)

    def add(self, ends: Array, length: Duration, sign: int = 1) -> Array:
        """Moves the ends of spans by a duration, or by a multiple of it."""
        if not length.by_wall_clock or not (length.months or length.micros):
            return ends + sign * length.micros
        wall = self.wall(ends)
        return self.from_wall(
            _add_months(wall, sign * length.months) if length.months else wall + sign * length.micros
        )

    def latest_before(self, now: Array, length: Duration) -> Array:
        """No end that lies at least `length` before `now` is later than this."""
        slacks = (-2 * HOUR, 0, 2 * HOUR) if self.stamped and self.zone else (0,)  # around a change of clocks
        return reduce(np.maximum, (self.add(now + slack, length, -1) - slack for slack in slacks))

    def inside(self, outer: Calendar, period: Array) -> tuple[Array, Array]:
        """Our first and last period in each period of a lower frequency. A day that the clocks skip has none."""
        start, end = self.from_wall(outer.start(period)), self.from_wall(outer.end(period))
        return self.period_at(start), self.period_at(end) - 1

    def last_inside(self, outer: Calendar, period: Array) -> Array:
        """Our last period in each period of the same frequency or a lower one."""
        return period if outer.unit == self.unit else self.inside(outer, period)[1]

    def containing(self, inner: Calendar, period: Array) -> Array:
        """Our period that holds each period of a higher frequency. A week goes with its last day."""
        return self.period_at(
            inner.wall(inner.start(period)) + (6 * DAY if inner.unit.startswith("W") else 0)
        )

    def shown(self, period: Array) -> Array:
        """`observed_at` as it is stored: days since 1970, or microseconds where `stamped`."""
        if self.stamped:
            return self.start(period)
        return (self.start(period) // DAY + (6 if self.unit.startswith("W") else 0)).astype(np.int32)

    def period_of(self, shown: Array) -> Array:
        if self.unit in MONTHS_IN:
            return tabulated(lambda days: _month(days) // MONTHS_IN[self.unit], shown)
        if self.unit in ("D", "instant"):
            return shown.astype(np.int64, copy=False)
        return self.period_at(shown if self.stamped else np.multiply(shown, DAY, dtype=np.int64))

    @cached_property
    def grid(self) -> tuple[int, int]:
        """The length of a period, and where period 0 starts."""
        if self.unit == "h":  # some zones' hours start at half past in UTC
            sample = np.array([20_000 * DAY])
            return HOUR, int(sample[0] - to_wall(sample, self.zone)[0]) % HOUR
        if self.unit.startswith("W"):  # 1970 began on a Thursday
            return 7 * DAY, (WEEKDAYS.index(self.unit[2:]) - 2) * DAY
        return DAY if self.unit == "D" else 1, 0


def elapsed(position: Array) -> Array:
    """The time gone by at a position: a day's last microsecond stands for its end."""
    following = position + 1
    return position + (following // SECOND * SECOND == following)  # a remainder is slower


def _add_months(ends: Array, months: int) -> Array:
    """Month ends go to month ends."""

    def days_moved(days: Array) -> Array:
        month = _month(days)
        target = month + months
        last = _first_day(target + 1) - 1
        same_day = np.minimum(_first_day(target) + days - _first_day(month), last)
        return np.where(days == _first_day(month + 1) - 1, last, same_day) - days

    return ends + tabulated(days_moved, (ends - 1) // DAY) * DAY


def _month(days: Array) -> Array:
    return days.astype("M8[D]").astype("M8[M]").view(np.int64)


def _first_day(months: Array) -> Array:
    return months.astype("M8[M]").astype("M8[D]").view(np.int64)
