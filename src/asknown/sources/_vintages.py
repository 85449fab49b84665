"""The release that a matrix's column header stands for."""

from __future__ import annotations

import datetime as dt
import re
from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from asknown._time.parse import read_time
from asknown.sources._dates import Unreadable, order_of, respell
from asknown.sources._sheet import Sheet

Publisher = Literal["alfred", "philadelphia_fed"]

_ALFRED = re.compile(r"_?(\w+)[_ ](\d{4})(\d\d)(\d\d)")
_PHILADELPHIA = re.compile(r"([A-Z]\w*?)(\d\d)(Q[1-4]|M(?:0?[1-9]|1[0-2]))", re.IGNORECASE)
_PREFIX = re.compile(r"^[a-z][a-z_ :]*(?=(19|20)\d\d[-/._:qm\d])", re.IGNORECASE)


@dataclass(frozen=True)
class Vintage:
    header: str
    name: str
    """In ISO form: a day or a time, or else a month, a quarter or a year."""
    series: str | None = None
    publisher: Publisher | None = None

    @property
    def is_period(self) -> bool:
        return len(self.name) < len("2008-11-07")


def parse_headers(sheet: Sheet, headers: Sequence[str]) -> list[Vintage]:
    """Raises `Unreadable`, beginning with the header, unless every one names a time."""
    if all(alfred := [_ALFRED.fullmatch(header) for header in headers]):
        return [Vintage(m[0], _respelt(f"{m[2]}-{m[3]}-{m[4]}", sheet), m[1], "alfred") for m in alfred if m]
    philadelphia = [_PHILADELPHIA.fullmatch(header) for header in headers]
    if all(philadelphia) and not any(match[1][-2:] in ("19", "20") for match in philadelphia if match):
        return [_philadelphia(match) for match in philadelphia if match]
    texts = [_PREFIX.sub("", header) for header in headers]
    day_first = order_of(sheet, texts)
    return [Vintage(h, _respelt(text, sheet, day_first)) for h, text in zip(headers, texts, strict=True)]


def looks_dated(header: str) -> bool:
    """Whether a header is meant as a vintage. A bare year is likelier to be a period."""
    text = _PREFIX.sub("", header)
    if _ALFRED.fullmatch(header) or _PHILADELPHIA.fullmatch(header):
        return True
    try:
        return len(respell(text, day_first=True)) > len("2008")
    except Unreadable:
        return bool(re.match(r"\d\d?[-/.]\w{1,3}[-/.]\d\d|[A-Za-z]{3}[- ]\d\d$", text))


def release_times(
    sheet: Sheet, vintages: Sequence[Vintage], day: int | None, dates: Mapping[str, Any]
) -> tuple[list[str], tuple[str, ...]]:
    """Each vintage's release in ISO form, and what was assumed to get it."""
    if day is not None and day not in range(1, 32):
        raise sheet.refuse(f"day={day!r} is no day of a month. Give one from 1 to 31.")
    for unknown in dates.keys() - {name for v in vintages for name in (v.header, v.name)}:
        raise sheet.refuse(
            f"dates= names {unknown!r}, which is none of its vintages. Name one by its header, such as "
            f"{vintages[0].header!r}, or as {vintages[0].name!r}."
        )
    releases, assumed = [], set()
    for vintage in vintages:
        if (given := dates.get(vintage.header, dates.get(vintage.name))) is not None:
            releases.append(
                read_time(given, f"The date of {vintage.header}", round_up=True).midnights_as_dates().text()
            )
        elif vintage.is_period:
            release, rule = _assumed_release(vintage, day)
            releases.append(release.isoformat())
            assumed.add(rule)
        else:
            releases.append(vintage.name)
    return releases, tuple(sorted(assumed))


def _assumed_release(vintage: Vintage, day: int | None) -> tuple[dt.date, str]:
    year = int(vintage.name[:4])
    if "Q" not in vintage.name:
        monthly = len(vintage.name) > len("2008")
        month, known, which = (
            (int(vintage.name[5:]), "month", "") if monthly else (12, "year", "'s last month")
        )
    elif vintage.publisher == "philadelphia_fed":
        month, known, which = 3 * int(vintage.name[-1]) - 1, "quarter", "'s middle month"
    else:  # only the Philadelphia Fed promises the middle of the quarter
        month, known, which = 3 * int(vintage.name[-1]), "quarter", "'s last month"
    release = dt.date(year, month, min(day or 31, monthrange(year, month)[1]))
    when = f"day {day}" if day else "the last day"
    return (
        release,
        f"The source gives only a vintage's {known}, so it is dated {when} of that {known}{which}.",
    )


def _philadelphia(match: re.Match[str]) -> Vintage:
    # Its first vintages are of 1962, which the usual rule for two-digit years would put in 2062.
    year = int(match[2]) + (1900 if int(match[2]) >= 60 else 2000)
    part = match[3].upper()
    name = f"{year}{part}" if part[0] == "Q" else f"{year}-{int(part[1:]):02}"
    return Vintage(match[0], name, match[1], "philadelphia_fed")


def _respelt(text: str, sheet: Sheet, day_first: bool | None = None) -> str:
    try:
        return respell(text, day_first, sheet.options.get("date_format"))
    except Unreadable as problem:
        raise Unreadable(f"{text!r} {problem}") from None
