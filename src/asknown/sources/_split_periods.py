"""A period that is spread over columns, such as `year` and `quarter`."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from asknown.sources._cells import text
from asknown.sources._dates import clock
from asknown.sources._sheet import Cells, Sheet

_YEAR, _QUARTER, _MONTH = (
    ("year", "yr", "obs_year"),
    ("quarter", "qtr", "obs_quarter"),
    ("month", "obs_month"),
)
_SPLITS = ((_YEAR, _MONTH, ("day",)), (_YEAR, _MONTH), (_YEAR, _QUARTER))


def period_parts(sheet: Sheet, taken: Collection[str]) -> list[str]:
    """The columns, from the year down. There are none where another column could be the time."""
    dated = [
        f.name
        for f in sheet.table.schema
        if pa.types.is_temporal(f.type) and f.name != sheet.find("released_at")
    ]
    if dated or sheet.request.frequency in ("records", "events"):
        return []
    for split in _SPLITS:
        parts = [
            column
            for names in split
            if (column := sheet.find(*names)) and sheet.our_name(column) not in taken
        ]
        if len(parts) == len(split):
            return parts
    return []


def joined_periods(sheet: Sheet, parts: list[str]) -> Cells:
    year, part, *day = (pc.replace_substring_regex(text(sheet, column), r"\.0$", "") for column in parts)
    if parts[1] == sheet.find(*_QUARTER):
        spelt = pc.binary_join_element_wise(year, pc.utf8_trim(part, "Qq0"), "Q")
    else:
        spelt = pc.binary_join_element_wise(
            year, pc.replace_substring_regex(part, r"^M?0?(\d)$", r"0\1"), *day, "-"
        )
    return clock(replace(sheet.with_cells(parts[1], spelt), typed=False), parts[1], is_period=True)
