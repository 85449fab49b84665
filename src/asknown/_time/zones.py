"""Between UTC and a zone's wall clock. No zone means UTC."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from asknown._time.duration import DAY
from asknown._time.tabulating import table_of
from asknown._time.times import Array

# Offsets are looked up inside these years, where every pandas version can convert.
_FIRST, _LAST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("1700", "2250"))


def to_wall(utc: Array, zone: str | None) -> Array:
    return utc if zone in (None, "UTC") else _by_day(partial(_to_wall, zone=zone), utc)


def to_utc(wall: Array, zone: str | None, *, late: bool = False) -> Array:
    """A wall time that happens twice is its first occurrence, or with `late` its second.

    One that the clocks skip is read by the offset from before the change.
    """
    return wall if zone in (None, "UTC") else _by_day(partial(_to_utc, zone=zone, late=late), wall)


def _by_day(convert: Callable[[Array], Array], times: Array) -> Array:
    """Clocks change at most once in a day, so a day that ends with the offset it began with has no other."""
    if (table := table_of(times // DAY)) is None:
        return convert(times)
    days, places = table
    first, last = (convert(edge) - edge for edge in (days * DAY, (days + 1) * DAY))
    converted = times + first.take(places, mode="clip")
    changing = np.flatnonzero((first != last).take(places, mode="clip"))
    converted[changing] = convert(times[changing])
    return converted


def _to_wall(utc: Array, zone: str | None) -> Array:
    known = np.clip(utc, _FIRST, _LAST)
    wall = pd.DatetimeIndex(known.view("M8[us]")).tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return utc + (wall.as_unit("us").asi8 - known)


def _to_utc(wall: Array, zone: str | None, late: bool) -> Array:
    known = np.clip(wall, _FIRST, _LAST)
    utc = pd.DatetimeIndex(known.view("M8[us]")).tz_localize(
        zone, ambiguous=np.full(len(known), not late), nonexistent="shift_forward"
    )
    utc = utc.as_unit("us").asi8.copy()
    if len(skipped := np.flatnonzero(_to_wall(utc, zone) != known)):
        earlier = utc[skipped] - DAY
        utc[skipped] = known[skipped] - (_to_wall(earlier, zone) - earlier)
    return wall + (utc - known)
