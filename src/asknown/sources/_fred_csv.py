"""FRED's plain download: the series as it stands today, with no release dates."""

import re
from typing import Any, Unpack

from asknown._model.batch import Batch, Source
from asknown.sources._cells import measurements
from asknown.sources._dates import clock
from asknown.sources._fred_common import fred_defaults, series_columns
from asknown.sources._options import Options
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet

_WHY_UNDATED = (
    "FRED's plain download holds today's values and no release dates. Give the day of the download as "
    "released_at=, or delay= if the series is never revised. ALFRED and ak.sources.fred have the vintages."
)


def fred_csv(source: Any, **options: Unpack[Options]) -> Source:
    r"""Reads FRED's plain CSV or workbook, which holds today's values and no release dates.

    Give `ingest` the day of the download as `released_at=`, or `delay=` if the series is never revised.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("RATE.csv").write_text("observation_date,RATE\n2024-01-01,4.1\n2024-02-01,4.2\n")
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("rate", ak.sources.fred_csv("RATE.csv"), delay="1d")
        >>> store.as_of("2024-02-15").read("rate")["value"].tolist()
        [4.1]
    """
    return reader(source, options, read)


def recognises(sheet: Sheet) -> bool:
    """By its header for dates, old or new, beside nothing but what could be FRED's series ids."""
    if (
        len(sheet.columns) < 2
        or sheet.typed
        or sheet.find("released_at")
        or set(sheet.request.keys or ()) - {"series"}
    ):
        return False
    period = sheet.find("observation_date") or "DATE"
    series = [column for column in sheet.columns if column != period]
    if len(series) == len(sheet.columns) or sheet.find("series"):
        return False
    return (period != "DATE" and len(series) == 1) or all(
        re.fullmatch(r"[A-Z0-9_]+", name) for name in series
    )


def read(sheet: Sheet) -> Batch:
    period = sheet.require("observed_at", "observation_date", "date")
    series = [column for column in sheet.columns if column != period]
    columns = {"observed_at": clock(sheet, period)}
    if len(series) == 1:
        columns |= series_columns(sheet, series[0], measurements(sheet, series[0]))
    else:
        columns |= {sheet.our_name(column): measurements(sheet, column) for column in series}
    return sheet.batch(
        columns, defaults=fred_defaults(sheet, columns["observed_at"]), why_undated=_WHY_UNDATED
    )
