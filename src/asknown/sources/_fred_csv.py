"""FRED's plain download: the series as it stands today, with no release dates."""

from __future__ import annotations

import re

from asknown._model.batch import Batch
from asknown.sources._dates import clock
from asknown.sources._numbers import floats
from asknown.sources._series import fred_defaults, series_columns
from asknown.sources._sheet import Sheet

_WHY_UNDATED = (
    "FRED's plain download holds today's values and no release dates. Give the day of the download as "
    "released_at=, or delay= if the series is never revised. ALFRED and ak.sources.fred have the vintages."
)


def recognises(sheet: Sheet) -> bool:
    """By its first header, old or new, followed only by what could be FRED's series ids."""
    if (
        len(sheet.columns) < 2
        or sheet.typed
        or sheet.find("released_at")
        or set(sheet.request.keys or ()) - {"series"}
    ):
        return False
    first, *others = sheet.columns
    if first == sheet.find("observation_date") and len(others) == 1:
        return True
    is_fred = first == "DATE" or first == sheet.find("observation_date")
    return is_fred and all(re.fullmatch(r"[A-Z0-9_]+", name) and name != "SERIES" for name in others)


def read(sheet: Sheet) -> Batch:
    period = sheet.require("observed_at", "observation_date", "date")
    series = [column for column in sheet.columns if column != period]
    columns = {"observed_at": clock(sheet, period)}
    if len(series) == 1:
        columns |= series_columns(sheet, series[0], floats(sheet, series[0]))
    else:
        columns |= {sheet.our_name(column): floats(sheet, column) for column in series}
    return sheet.batch(columns, defaults=fred_defaults(columns["observed_at"]), why_undated=_WHY_UNDATED)
