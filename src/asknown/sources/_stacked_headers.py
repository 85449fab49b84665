"""A matrix with two rows of headers, such as each vintage's release day above its quarter."""

import re
from collections.abc import Sequence
from itertools import zip_longest

import pandas as pd

from asknown.sources._dates import Unreadable, order_of, respell
from asknown.sources._sheet import Sheet
from asknown.sources._vintages import looks_dated

_SAMPLE = 20
_NUMBER = re.compile(r"(\d+|\d{1,3}([., ]\d{3})+)([.,]\d+)?")


def are_stacked(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Whether both rows date the columns. One date alone is likelier to be part of a title."""
    if not lower or lower[0][:1].isdecimal() or looks_dated(lower[0]):  # a period, so a row of values
        return False
    names, dates = ([cell for cell in row[1:] if cell] for row in (lower, upper))
    return bool(dates) and len(dates) >= min(len(names), 2) and _are_dates(dates) and _are_dates(names)


def merged(upper: Sequence[str], lower: Sequence[str], sheet: Sheet) -> list[str]:
    """One header for each column: whichever begins later, as a day does within its quarter."""
    day_first = order_of(sheet, [*upper, *lower])

    def begins(text: str) -> tuple[pd.Timestamp, int]:
        name = respell(text, day_first, sheet.options.get("date_format"))[:10]
        return pd.Period(name).start_time, -len(name)

    def later(above: str, below: str) -> str:
        if not above or not below:
            return above or below
        try:
            return max(above, below, key=begins)
        except Unreadable:  # the matrix reads it as a publisher's header, or says what is wrong with it
            return above

    return [lower[0] or upper[0], *(later(*pair) for pair in zip_longest(upper[1:], lower[1:], fillvalue=""))]


def _are_dates(cells: Sequence[str]) -> bool:
    """Numbers such as 2019.4 and 20190401 do not count, since they may be the first row of values."""
    return bool(cells) and all(not _NUMBER.fullmatch(cell) and looks_dated(cell) for cell in cells[:_SAMPLE])
