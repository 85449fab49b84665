"""Between UTC and a zone's wall clock. No zone means UTC."""

import numpy as np
import pandas as pd

from asknown._time.duration import DAY
from asknown._time.times import Array

# Offsets are looked up inside these years, where every pandas version can convert.
_FIRST, _LAST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("1700", "2250"))


def to_wall(utc: Array, zone: str | None) -> Array:
    if zone in (None, "UTC"):
        return utc
    known = np.clip(utc, _FIRST, _LAST)
    wall = pd.DatetimeIndex(known.view("M8[us]")).tz_localize("UTC").tz_convert(zone).tz_localize(None)
    return utc + (wall.as_unit("us").asi8 - known)


def to_utc(wall: Array, zone: str | None, *, late: bool = False) -> Array:
    """A wall time that happens twice is its first occurrence, or with `late` its second.

    One that the clocks skip is read by the offset from before the change.
    """
    if zone in (None, "UTC"):
        return wall
    known = np.clip(wall, _FIRST, _LAST)
    utc = pd.DatetimeIndex(known.view("M8[us]")).tz_localize(
        zone, ambiguous=np.full(len(known), not late), nonexistent="shift_forward"
    )
    utc = utc.as_unit("us").asi8.copy()
    if len(skipped := np.flatnonzero(to_wall(utc, zone) != known)):
        earlier = utc[skipped] - DAY
        utc[skipped] = known[skipped] - (to_wall(earlier, zone) - earlier)
    return wall + (utc - known)
