"""Quarters that are written as a year and a number, and so look like months: `2022:03` or `2019.4`."""

import re
from collections.abc import Sequence

# With a dash or a slash and two digits, as in 2022-03, it is a month in all usage.
_NUMBERED = re.compile(r"(?P<year>\d{4})(?:[:.]0?|[-/,_ ])(?P<number>[1-4])")


def are_quarters(texts: Sequence[str], frequency: str | None = None) -> bool | None:
    """Whether these distinct times number the quarters of their years. None if they may be months."""
    if not texts or frequency not in (None, "Q") or not all(map(_NUMBERED.fullmatch, texts)):
        return False
    periods = {(int(m["year"]), int(m["number"])) for m in map(_NUMBERED.fullmatch, texts) if m}
    # January and April alone could be months that stand for quarters or half-years.
    has_middle = any(number in (2, 3) for _, number in periods)
    runs_on = any(number == 4 and (year + 1, 1) in periods for year, number in periods)
    return frequency == "Q" or (has_middle and runs_on) or None


def as_quarter(text: str) -> str:
    """`2022:03` as `2022Q3`."""
    return _NUMBERED.sub(r"\g<year>Q\g<number>", text)
