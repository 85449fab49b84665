"""SDMX's spellings of a period."""

import datetime as dt
import re
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown.sources._dates import Unreadable, order_of, respell
from asknown.sources._sheet import Cells, Sheet, text_codes

Periods = Literal["Y", "S", "Q", "M", "W", "D"]

# Half-years are on none of our calendars. Days may be only working ones, so `ingest` judges those.
_FREQUENCIES = {"Y": "Y", "S": "irregular", "Q": "Q", "M": "M", "W": "W-SUN"}
_NUMBERED = re.compile(r"(\d{4})-?([ASWD])(\d{1,3})", re.IGNORECASE)
_OLD_DAY = re.compile(r"(\d{4})M(\d\d)D(\d\d)", re.IGNORECASE)


def of_one_length(sheet: Sheet, column: str, wanted: Periods | None) -> tuple[Sheet, str | None]:
    """The rows whose periods are of the wanted length, with those in ISO form; and their frequency."""
    cells = text_codes(sheet.table[column])
    texts = cells.dictionary.to_pylist()
    day_first, spelt, lengths = order_of(replace(sheet, table=pa.table({})), texts), [], []
    for code, text in enumerate(texts):
        try:
            iso, length = _period(text.partition(": ")[0], day_first, sheet.options.get("date_format"))
        except Unreadable as problem:
            raise sheet.bad_cell(column, pc.index(cells.indices, code).as_py(), str(problem)) from None
        spelt.append(iso)
        lengths.append(length)

    found = sorted(set(lengths))
    if found and (wanted not in found if wanted else len(found) > 1):
        raise sheet.refuse(
            f"it has periods of length {' and '.join(found)}, and a dataset has one frequency. "
            f'Say which to load: ak.sources.sdmx(path, periods="{found[0]}").'
        )
    periods: Cells = pa.chunked_array([pa.array(spelt, pa.string()).dictionary_encode().take(cells.indices)])
    sheet = sheet.with_cells(column, periods)
    if len(found) > 1:
        sheet = sheet.keep(pa.array(np.array(lengths) == wanted).take(cells.indices).fill_null(True))
    return sheet, _FREQUENCIES.get(wanted or "".join(found))


def _period(text: str, day_first: bool | None, date_format: str | None) -> tuple[str, str]:
    """A half-year or an ISO week is given as its last day."""
    if match := _NUMBERED.fullmatch(text):
        year, letter, number = int(match[1]), match[2].upper(), int(match[3])
        with suppress(ValueError, KeyError):
            if letter == "W":
                return dt.date.fromisocalendar(year, number, 7).isoformat(), "W"
            if letter == "D":
                return dt.datetime.strptime(f"{year} {number}", "%Y %j").date().isoformat(), "D"
            ends = {"A1": ("", "Y"), "S1": ("-06-30", "S"), "S2": ("-12-31", "S")}
            end, length = ends[f"{letter}{number}"]
            return f"{year}{end}", length
        raise Unreadable(f"is no period of {year}. Correct it.")
    iso = respell(_OLD_DAY.sub(r"\1-\2-\3", text), day_first, date_format)
    return iso, {len("2008"): "Y", len("2008Q4"): "Q", len("2008-11"): "M"}.get(len(iso), "D")
