"""Lengths of time as users write them."""

import re
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction

from asknown.errors import InputError

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_MICROS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "min": 60 * SECOND, "s": SECOND}
_MONTHS = {"y": 12, "mo": 1}
_SPELLING = re.compile(r"\s*([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*([A-Za-z]+)\s*")
_LONGEST_YEARS = 10_000


@dataclass(frozen=True)
class Duration:
    """Whole months or microseconds, never both."""

    text: str
    months: int = 0
    micros: int = 0
    by_wall_clock: bool = False
    """Days and longer keep the time of day across a change of clocks."""


def duration(value: str | timedelta, what: str = "duration") -> Duration:
    text = _spell(value) if isinstance(value, timedelta) else value
    match = _SPELLING.fullmatch(text) if isinstance(text, str) else None
    unit = match[2].lower() if match else None
    if unit == "m":
        raise InputError(f"{what} {value!r} could mean minutes or months. Write 'min' or 'mo'.")
    if match is None or unit is None or unit not in _MICROS | _MONTHS:
        raise InputError(
            f"{what} {value!r} is not a duration. Give a timedelta that is not negative, "
            "or a number with s, min, h, d, w, mo or y, such as '30d'."
        )
    months = Fraction(match[1]) * _MONTHS.get(unit, 0)
    micros = round(Fraction(match[1]) * _MICROS.get(unit, 0))
    if months.denominator != 1:
        raise InputError(f"{what} {value!r} is not a whole number of months. Give it in days.")
    if months > 12 * _LONGEST_YEARS or micros > 366 * DAY * _LONGEST_YEARS:
        raise InputError(f"{what} {value!r} is past the limit of {_LONGEST_YEARS:,} years. Shorten it.")
    return Duration(text.strip(), int(months), micros, unit not in ("h", "min", "s") and micros % DAY == 0)


def _spell(length: timedelta) -> str:
    micros = length // timedelta(microseconds=1)
    for unit in ("d", "h", "min", "s"):
        if micros % _MICROS[unit] == 0:
            return f"{micros // _MICROS[unit]}{unit}"
    return f"{micros // SECOND}.{micros % SECOND:06}s"
