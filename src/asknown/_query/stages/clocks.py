"""Carries releases from one dataset's clock to another's. A reader may give a date or an instant."""

import numpy as np

from asknown._time.clock import Clock
from asknown._time.duration import DAY
from asknown._time.times import Array, Times
from asknown._time.zones import to_wall


def first_readers(clock: Clock, releases: Array) -> tuple[Times, Times]:
    """The earliest instant and the earliest date that see each release."""
    days = releases if clock.by_day else to_wall(releases, clock.zone) // DAY
    return Times("zoned", clock.instant(releases)), Times.of_days(days.astype(np.int32))


def limits(clock: Clock, releases: Array, others: set[Clock]) -> tuple[Times, ...]:
    """Cutoffs that see, on the other clocks, only what every reader of these releases sees."""
    return (clock.times(releases),) if others <= {clock} else first_readers(clock, releases)


def translated(releases: Array, source: Clock, target: Clock) -> Array:
    """The first release on the target's clock that no reader sees before it sees each of these."""
    if source == target:
        return releases
    instant, date = first_readers(source, releases)
    before = Times("zoned", instant.micros - 1), Times.of_days(date.days - 1)
    return np.maximum(*map(target.visible, before)) + 1
