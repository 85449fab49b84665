"""Dates and periods as people write them, respelt in ISO form."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.columns import is_text
from asknown._time.parse import read_times
from asknown._time.times import BadTime, Times
from asknown._wording import listing
from asknown.errors import InputError
from asknown.sources._date_formats import advice, as_iso, parsed
from asknown.sources._quarters import are_quarters, as_quarter
from asknown.sources._sheet import PERIOD_HEADERS, Cells, Sheet, plain, text_codes

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:cut]: n for n, name in enumerate(_MONTHS.split(), 1) for cut in (3, 4, None)}

_YEAR, _DAY, _NAME, _GAP = r"(?P<y>\d{4})", r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-z]{3,9})", r"[-/., ]*"
_SPELLINGS = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}[-/._](?P<m>\d\d?)[-/._]{_DAY}",
        rf"{_YEAR}(?P<m>\d\d)(?P<d>\d\d)(?:\.0)?",
        rf"(?P<a>\d\d?)[-/.] ?(?P<b>\d\d?)[-/.] ?{_YEAR}",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_GAP}{_DAY}[-/., ]+{_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}{_GAP}{_DAY}",
        rf"{_YEAR}(?:[-/:]|[-:_ ]?m)(?P<m>\d\d?)",
        rf"(?P<m>\d\d?)[-/]{_YEAR}",
        rf"{_NAME}{_GAP}{_YEAR}",
        rf"{_YEAR}{_GAP}{_NAME}",
        rf"{_YEAR}[-/:._ ]?q(?P<q>[1-4])",
        rf"q(?P<q>[1-4]){_GAP}{_YEAR}",
        rf"(?P<q>[1-4])q{_GAP}{_YEAR}",
        rf"{_YEAR}(?:\.0)?",
    )
]
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_TIME = re.compile(
    r"(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?P<second>:\d\d(?:\.\d+)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$"
)
_EITHER_ORDER = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?\d{4}\b")


class Unreadable(Exception):
    """Completes a sentence that begins with the cell's text."""


class _NotADate(Unreadable):
    """Holds the text and its column. The advice takes long to find, and is seldom shown."""

    def __str__(self) -> str:
        return f"is not a date with a four-digit year, nor a period such as 2008Q4. {advice(*self.args)}"


def clock(sheet: Sheet, column: str, *, month_first: bool = False, is_period: bool = False) -> Cells:
    """A column of times in a form that `ingest` parses. One with a usual name `is_period` in any case."""
    cells = sheet.table[column]
    is_period = is_period or plain(sheet.our_name(column)) in PERIOD_HEADERS
    if sheet.typed and not _needs_respelling(sheet, cells):
        return cells
    encoded = text_codes(cells)
    distinct = encoded.dictionary
    if (dates := _as_dates(distinct)) is distinct:
        cells, texts = cells.cast(pa.string()), distinct.to_pylist()
        day_first = False if month_first and not _orders(texts) else order_of(sheet, texts)
        spelt = []
        for text, clear in zip(texts, _with_quarters_marked(sheet, column, texts, is_period), strict=True):
            try:
                spelt.append(respell(clear, day_first, sheet.options.get("date_format"), texts))
            except Unreadable as problem:
                raise sheet.bad_cell(column, pc.index(cells, text).as_py(), str(problem)) from None
        if any("T" in text for text in spelt):
            spelt = _days_as_midnights(sheet, column, cells, dict(zip(texts, spelt, strict=True)), is_period)
        dates = _as_dates(pa.array(spelt, pa.string()))
    return pa.chunked_array([dates.take(encoded.indices)])


def times(sheet: Sheet, column: str, cells: Cells | None = None) -> Times:
    """A column parsed, for a layout that must reckon with it. `cells` is its `clock`, if at hand."""
    try:
        return read_times(
            clock(sheet, column) if cells is None else cells, round_up=True
        ).midnights_as_dates()
    except BadTime as error:
        raise InputError(f"{sheet.origin}, {sheet.where(error.position)}, column {column}: {error}") from None


def days(sheet: Sheet, column: str) -> np.ndarray:
    return times(sheet, column).micros.view("M8[us]").astype("M8[D]")


def order_of(sheet: Sheet, texts: list[str]) -> bool | None:
    """Whether the day comes first: by these dates or, if they leave it open, by the sheet's others."""
    orders = _orders(texts)
    if not orders and any(map(_EITHER_ORDER.match, texts)):
        orders = _orders(sheet.columns)
        for cells in filter(is_text, sheet.table.columns):
            orders |= _orders(pc.unique(cells.cast(pa.string())).drop_null().to_pylist())
    return orders.pop() if len(orders) == 1 else None


def respell(
    text: str, day_first: bool | None = None, date_format: str | None = None, column: Sequence[str] = ()
) -> str:
    """`2008-11-07`, `2008-11-07T08:30:00Z`, `2008-11`, `2008Q4` or `2008`. The `column` narrows any advice."""
    if date_format is not None:
        if moment := parsed(text, date_format):
            if "%y" in date_format and moment.year >= 2050:
                raise Unreadable(
                    f"would be in {moment.year}, as %y runs from 1969 to 2068. Write the year in full."
                )
            return as_iso(moment, date_format)
        # A format that was given for other cells, such as a matrix's headers, leaves these to their own order.
        if _EITHER_ORDER.match(text) and (day_first is None or re.search(r"%[dm]\W+%[dm]", date_format)):
            raise Unreadable(f"does not fit date_format={date_format!r}. Correct either.")
    if (spelt := _in_a_usual_spelling(text, day_first)) is None:
        raise _NotADate(text, column)
    return spelt


@lru_cache(4096)  # the files of one source share most of their periods
def _in_a_usual_spelling(text: str, day_first: bool | None) -> str | None:
    lowered = _WEEKDAY.sub("", text.strip().lower())
    time = _TIME.search(lowered)
    day = lowered[: time.start()] if time else lowered
    match = next(filter(None, (spelling.fullmatch(day) for spelling in _SPELLINGS)), None)
    try:
        return match and _period(match.groupdict(), day_first) + (_time_of_day(time) if time else "")
    except ValueError, KeyError:
        return None


def _period(parts: dict[str, str], day_first: bool | None) -> str:
    if "a" in parts:
        if day_first is None and int(parts["a"]) != int(parts["b"]):
            raise Unreadable(
                "is ambiguous: the file's dates do not settle whether the day or the month comes first. "
                'Say which: ak.sources.file(path, date_format="%d/%m/%Y") or "%m/%d/%Y".'
            )
        parts["d"], parts["m"] = (parts["a"], parts["b"]) if day_first else (parts["b"], parts["a"])
    if "m" not in parts:
        return parts["y"] + (f"Q{parts['q']}" if "q" in parts else "")
    month = int(parts["m"]) if parts["m"].isdigit() else _MONTH_NUMBERS[parts["m"]]
    day = dt.date(int(parts["y"]), month, int(parts.get("d", 1))).isoformat()
    return day if "d" in parts else day[:7]


def _time_of_day(time: re.Match[str]) -> str:
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    zone = time["zone"] or ""
    return f"T{hour:02}:{time['minute']}{time['second'] or ':00'}{'Z' if zone.isalpha() else zone}"


def _orders(texts: Iterable[str]) -> set[bool]:
    pairs = [(int(m[1]), int(m[2])) for m in map(_EITHER_ORDER.match, texts) if m]
    return {first > 12 for first, second in pairs if (first > 12) != (second > 12)}


def _days_as_midnights(
    sheet: Sheet, column: str, cells: Cells, spelt: dict[str, str], is_period: bool
) -> list[str]:
    """A spreadsheet drops the time from midnight. But a release with no time may be of any hour that day."""
    bare = [text for text, iso in spelt.items() if len(iso) == len("2008-11-07")]
    if bare and not is_period and sheet.declared_type(column) != "timestamp":
        raise sheet.bad_cell(
            column,
            pc.index(cells, bare[0]).as_py(),
            "has no time of day, and other cells have. Give it one or, if it means midnight, "
            f'say so: ak.sources.file(path, types={{"{column}": "timestamp"}}).',
        )
    return list((spelt | {text: f"{spelt[text]}T00:00:00" for text in bare}).values())


def _as_dates(texts: pa.Array) -> pa.Array:
    try:
        return texts.cast(pa.date32())
    except pa.ArrowInvalid:
        return texts


def _needs_respelling(sheet: Sheet, cells: Cells) -> bool:
    """Of a column that has a type. pandas reads a quarter such as 2019.4 as a float."""
    if not is_text(cells):
        return pa.types.is_floating(cells.type)
    first = cells[0].as_py() if len(cells) else None
    return "date_format" in sheet.options or not (first is None or re.match(r"\d{4}(-\d\d|:?Q\d|$)", first))


def _with_quarters_marked(sheet: Sheet, column: str, texts: list[str], is_period: bool) -> list[str]:
    if not texts or parsed(texts[0], sheet.options.get("date_format")):
        return texts
    verdict = are_quarters(texts, sheet.request.frequency if is_period else None)
    if verdict is None:
        months = f'date_format="%Y{texts[0][4]}%m"'
        monthly = months if texts[0][4] in ".,_ " else 'frequency="M"'
        remedy = (
            f'Say which: frequency="Q", or {monthly}.'
            if is_period
            else f"Write quarters like 2022Q3 or, if they are months, say so: ak.sources.file(path, {months})."
        )
        raise sheet.refuse(
            f"column {column} holds {listing(texts, 3)}, which may be quarters or months. {remedy}"
        )
    return list(map(as_quarter, texts)) if verdict else texts
