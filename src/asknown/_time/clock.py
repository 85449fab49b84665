"""When a dataset's releases are out.

A *release* is stored as days since 1970 in a day dataset, and as UTC microseconds in an instant one.
"""

from dataclasses import dataclass
from datetime import time

import numpy as np
import pyarrow as pa

from asknown._time.calendar import Calendar
from asknown._time.duration import DAY, HOUR, SECOND
from asknown._time.times import TIMESTAMP, Array, BadTime, Times
from asknown._time.zones import to_utc, to_wall

_LAST_ZONE_LAG = 12 * HOUR


@dataclass(frozen=True)
class Clock:
    by_day: bool
    zone: str | None = None
    release_time: time | None = None

    @property
    def arrow_type(self) -> pa.DataType:
        return pa.date32() if self.by_day else TIMESTAMP

    def interpret(self, times: Times) -> Times:
        """Settles what zoneless timestamps mean, or refuses them."""
        if times.kind != "zoneless":
            return times
        if self.by_day:
            times = times.midnights_as_dates()
            if times.kind == "zoneless":
                position = int(np.argmax(times.micros % DAY != 0))
                raise BadTime(
                    f"{times.text(position)} has a time of day but no zone, and the dataset is dated by day. "
                    "Give a date, or a timestamp with a zone.",
                    position,
                )
        elif self.zone is None:
            raise BadTime(
                f"{times.text()} has no zone, and the dataset is dated by instant and declares none. "
                "Give the timestamps a zone, or create the dataset with timezone=."
            )
        return times

    def releases(self, times: Times) -> Array:
        """Times given as releases, as they are stored. Doubt makes a release later."""
        if not self.by_day:
            return self._utc(self.interpret(times), late=True)
        times = times.midnights_as_dates()
        if times.kind != "date":
            position = int(np.argmax(times.micros % DAY != 0))
            raise BadTime(
                f"{times.text(position)} is a timestamp, and the dataset is dated by day. "
                "Give dates, or use a dataset with dated_by='instant'.",
                position,
            )
        return times.days

    def visible(self, times: Times) -> Array:
        """The latest release that is out at each cutoff or decision."""
        times = self.interpret(times)
        if not self.by_day:
            return self._utc(times, late=False)
        if times.kind == "date":
            return times.days
        day = to_wall(times.micros, self.zone) // DAY
        for _ in range(2):  # a day is out at most two wall days on
            day -= self.instant(day) > times.micros
        return day.astype(np.int32)

    def instant(self, releases: Array) -> Array:
        """The UTC instant from which each release is out."""
        if not self.by_day:
            return releases
        midnight = np.multiply(releases, DAY, dtype=np.int64)
        if self.zone is None:
            return midnight + DAY + _LAST_ZONE_LAG
        if (at := self.release_time) is None:
            return to_utc(midnight + DAY, self.zone)
        offset = (at.hour * 3600 + at.minute * 60 + at.second) * SECOND + at.microsecond
        return to_utc(midnight + offset, self.zone, late=True)

    def times(self, releases: Array) -> Times:
        """The earliest cutoffs that see these releases."""
        if self.by_day:
            return Times.of_days(releases.astype(np.int32))
        return Times("zoned", releases)

    def text(self, release: int) -> str:
        return self.times(np.array([release])).text()

    def release_at(self, position: Array, calendar: Calendar) -> Array:
        """The earliest release that does not lie before each position."""
        return calendar.wall(position) // DAY if self.by_day else calendar.utc(position)

    def release_by(self, ends: Array, calendar: Calendar) -> Array:
        """The earliest release at which spans with these ends are over."""
        if self.by_day:
            return self.release_at(ends - 1, calendar)
        return calendar.utc(ends) - (not calendar.stamped)  # a day ends at its last microsecond

    def _utc(self, times: Times, *, late: bool) -> Array:
        if times.kind == "date":
            return to_utc(times.micros + DAY, self.zone) - 1
        return times.micros if times.kind == "zoned" else to_utc(times.micros, self.zone, late=late)
