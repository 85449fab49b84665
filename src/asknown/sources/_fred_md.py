"""FRED-MD and FRED-QD: one snapshot a file, dated by the file's name."""

import re
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch, Request, Source
from asknown._model.expr import Expr, col
from asknown._storage.columns import is_text
from asknown.errors import InputError
from asknown.sources._cells import measurements
from asknown.sources._dates import clock, times
from asknown.sources._files import open_sheets
from asknown.sources._fred_common import FRED_ZONE
from asknown.sources._numbers import floats
from asknown.sources._options import Options, checked
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet

_VINTAGE = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:[-_]rev[-_]|[-_m])(0?[1-9]|1[0-2])(?!\d)", re.IGNORECASE)
_FIRST_PUBLISHED = np.datetime64("2015-01")
_TRANSFORMS = {
    1: lambda x: x,
    2: lambda x: x.diff(1),
    3: lambda x: x.diff(1).diff(1),
    4: lambda x: x.log(),
    5: lambda x: x.log().diff(1),
    6: lambda x: x.log().diff(1).diff(1),
    7: lambda x: x.pct_change(1).diff(1),
}


def fred_md(source: Any, **options: Unpack[Options]) -> Source:
    r"""Reads FRED-MD or FRED-QD, in which each file is one vintage of many series.

    A file is dated the last day of the month in its name, unless `ingest` is given `released_at=`.

    Args:
        source: A path, a glob, a folder, or a list of those.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("2021-03.csv").write_text("sasdate,A,B\nTransform:,2,5\n1/1/2021,10,5\n2/1/2021,12,6\n")
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("md", ak.sources.fred_md("2021-03.csv"))
        >>> store.as_of("2021-03-31").read("md")["A"].tolist()
        [10.0, 12.0]
    """
    return reader(source, options, read)


def fred_md_transforms(path: Any, dataset: str, **options: Unpack[Options]) -> dict[str, Expr]:
    r"""Turns the transformation codes of a FRED-MD or FRED-QD file into an expression for each series.

    Args:
        path: One file. The codes change between vintages.
        dataset: The name under which the series are stored.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("2021-03.csv").write_text("sasdate,A,B\nTransform:,2,5\n1/1/2021,10,5\n2/1/2021,12,6\n")
        >>> for name, expression in ak.sources.fred_md_transforms("2021-03.csv", "md").items():
        ...     print(name, expression)
        A ak.col("md.A").diff(1)
        B ak.col("md.B").log().diff(1)
    """
    sheets = open_sheets(path, Sheet(Request(), checked(options)))
    sheet = next(sheets)
    if next(sheets, None) is not None:
        raise InputError(f"{path} is several files, and the codes change between vintages. Name one file.")
    period = sheet.require("sasdate")
    sheet = sheet.keep(_rows_named(sheet, period, "transform"))
    if len(sheet.table) != 1:
        raise sheet.refuse("it must have one row of transformation codes under its header. Check the file.")
    expressions = {}
    for column in sheet.columns:
        if column != period:
            if (transform := _TRANSFORMS.get(floats(sheet, column)[0].as_py())) is None:
                raise sheet.bad_cell(column, 0, "is no transformation code. They run from 1 to 7.")
            expressions[column] = transform(col(f"{dataset}.{column}"))
    return expressions


def recognises(sheet: Sheet) -> bool:
    return bool(sheet.find("sasdate"))


def read(sheet: Sheet) -> Batch:
    period = sheet.require("sasdate", "observed_at")
    quarterly = _rows_named(sheet, period, "factors").any()
    sheet = sheet.keep(~_rows_named(sheet, period, "factors|transform|sasdate"))
    if not len(sheet.table):
        raise sheet.refuse("it has no rows of data. Check the download.")
    sheet = _with_full_years(sheet, period)
    days = times(sheet, period, clock(sheet, period, month_first=True)).micros.view("M8[us]").astype("M8[D]")
    months = days.astype("M8[M]")
    if len(np.unique(months)) < len(months):
        raise sheet.refuse(
            f"column {period} has two rows for one month when read as month/day/year. If it was saved "
            'another way, say how: ak.sources.fred_md(path, date_format="%d/%m/%Y").'
        )
    quarterly |= len(months) > 1 and not (np.diff(months).astype(int) % 3).any()
    values = {
        sheet.our_name(column): measurements(sheet, column) for column in sheet.columns if column != period
    }
    filled = np.any([np.asarray(pc.is_valid(cells)) for cells in values.values()], axis=0)
    return sheet.batch(
        {"observed_at": pa.array(months.astype("M8[D]")), **values},
        defaults={"frequency": "Q" if quarterly else "M", "timezone": FRED_ZONE},
        snapshot=True,
        **_dating(sheet, months[filled].max() if filled.any() else months.min()),
    )


def _rows_named(sheet: Sheet, period: str, pattern: str) -> np.ndarray:
    names = sheet.table[period].cast(pa.string()).fill_null("")
    return np.asarray(pc.match_substring_regex(names, f"(?i)^({pattern}):?$"))


def _with_full_years(sheet: Sheet, period: str) -> Sheet:
    """Some vintages have dates such as 1/1/59. The data begins in 1959, which settles the century."""
    cells = sheet.table[period]
    if not is_text(cells):
        return sheet
    for century, years in (("19", r"59|[6-9]\d"), ("20", r"\d\d")):
        short = rf"^(\d\d?[-/.]\d\d?[-/.]|(?:\d\d?-)?[A-Za-z]{{3}}-)({years})$"
        cells = pc.replace_substring_regex(cells.cast(pa.string()), short, rf"\1{century}\2")
    options = sheet.options.copy()
    if "date_format" in options:
        options["date_format"] = options["date_format"].replace("%y", "%Y")
    return replace(sheet.with_cells(period, cells), options=options)


def _dating(sheet: Sheet, newest: np.datetime64) -> dict[str, Any]:
    match = _VINTAGE.search(sheet.path.name) if sheet.path else None
    if match is None:
        return {
            "why_undated": "A FRED-MD or FRED-QD file is dated by its name, such as 2025-10-MD.csv, and this "
            "one names no month. Give the day of the download as released_at=."
        }
    vintage = np.datetime64(f"{match[1]}-{int(match[2]):02}")
    if newest >= vintage:
        return {
            "why_undated": f"Its name says {vintage}, but it has values for {newest}, which no "
            "vintage of that month had. Name it after its vintage, or give released_at=."
        }
    assumptions = []
    if vintage < _FIRST_PUBLISHED:
        assumptions.append("FRED-MD's vintages before 2015 were rebuilt afterwards from archives.")
    if "rev" in match[0].lower():
        assumptions.append(f"The corrected file of {vintage} is dated as that vintage, though it came later.")
    return {
        "released_at": (vintage + np.timedelta64(1, "M") - np.timedelta64(1, "D")).item(),
        "release_assumption": "A file is dated the last day of the month in its name.",
        "assumptions": tuple(assumptions),
    }
