"""The release that a matrix's column header stands for."""

import datetime as dt
import re
from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from asknown._time.parse import read_time
from asknown._wording import listing
from asknown.sources._date_formats import as_iso, found_in, parsed, suggestion
from asknown.sources._dates import Unreadable, order_of, respell
from asknown.sources._quarters import are_quarters, as_quarter
from asknown.sources._sheet import Sheet

Publisher = Literal["alfred", "philadelphia_fed", "gdpplus"]

_ALFRED = re.compile(r"_?(\w+)[_ ](\d{4})(\d\d)(\d\d)")
_PHILADELPHIA = re.compile(r"([A-Z]\w*?)(\d\d)(Q[1-4]|M(?:0?[1-9]|1[0-2]))", re.IGNORECASE)
_GDPPLUS = re.compile(r"(GDPPLUS)[_ ](\d{6})", re.IGNORECASE)
_BEGINS_WITH_A_DATE = re.compile(
    r"\d\d?[-/.]\w{1,3}[-/.]\d\d|\d{4}-\d\d-\d\d|\d{4}\.\d\d?$"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[- ]\d\d(\d\d)?\b",
    re.IGNORECASE,
)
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


def parse_headers(sheet: Sheet, headers: Sequence[str], dates: Mapping[str, Any]) -> list[Vintage]:
    """Refuses the sheet unless every header names a time, or has one in `dates`."""
    if vintages := _publishers(headers):
        return vintages
    date_format, texts = sheet.options.get("date_format"), [_PREFIX.sub("", header) for header in headers]
    day_first, quarters = order_of(sheet, texts), not parsed(texts[0], date_format) and are_quarters(texts)
    if quarters is None and not dates.keys() >= set(headers):
        raise sheet.refuse(
            f"its headers {listing(headers, 3)} may be quarters or months. Write quarters like 2022Q3 or, if they "
            f'are months, say so: ak.sources.file(path, date_format="%Y{texts[0][4]}%m").'
        )
    vintages, unread = [], {}
    for header, text in zip(headers, texts, strict=True):
        try:
            name = respell(as_quarter(text) if quarters else text, day_first, date_format, texts)
        except Unreadable as problem:
            name = (found := _by_format(header, date_format)) or header
            if not found and header not in dates:
                unread[header] = problem
        vintages.append(Vintage(header, name))
    if unread:
        raise sheet.refuse(f"it looks like a vintage matrix, but {_unread_headers(unread)}")
    return vintages


def looks_dated(header: str, date_format: str | None = None) -> bool:
    """Whether a header is meant as a vintage. A bare year is likelier to be a period."""
    if any(pattern.fullmatch(header) for pattern in (_ALFRED, _PHILADELPHIA, _GDPPLUS)):
        return True
    text = _PREFIX.sub("", header)
    try:
        name = respell(text, day_first=True)
    except Unreadable:
        if _BEGINS_WITH_A_DATE.match(text):
            return True
        name = _by_format(header, date_format) or ""
    return len(name) > len("2008")


def _publishers(headers: Sequence[str]) -> list[Vintage] | None:
    """The vintages, if all the headers are in one publisher's form."""
    if alfred := _all_match(_ALFRED, headers):
        if all(parsed("".join(m.groups()[1:]), "%Y%m%d") for m in alfred):
            return [Vintage(m[0], f"{m[2]}-{m[3]}-{m[4]}", m[1], "alfred") for m in alfred]
    if (gdpplus := _all_match(_GDPPLUS, headers)) and all(
        days := [_by_format(m[2], "%m%d%y") for m in gdpplus]
    ):
        return [Vintage(m[0], str(day), m[1], "gdpplus") for m, day in zip(gdpplus, days, strict=True)]
    philadelphia = _all_match(_PHILADELPHIA, headers)
    if philadelphia and not any(match[1][-2:] in ("19", "20") for match in philadelphia):
        return list(map(_philadelphia, philadelphia))
    return None


def _all_match(pattern: re.Pattern[str], headers: Sequence[str]) -> list[re.Match[str]]:
    matches = list(filter(None, map(pattern.fullmatch, headers)))
    return matches if len(matches) == len(headers) else []


def _by_format(header: str, date_format: str | None) -> str | None:
    if date_format is None or (time := found_in(header, date_format)) is None:
        return None
    name = as_iso(time, date_format)
    # A vintage lies in the past, so its year 61 is 1961.
    return f"19{name[2:]}" if "%y" in date_format and time.year >= 2050 else name


def _unread_headers(problems: Mapping[str, Unreadable]) -> str:
    header = next(iter(problems))
    problem = str(problems[header])
    if "ak.sources.file" not in problem and (advice := suggestion(list(problems), within=True)):
        problem = f"has no date that we can read. Say how it is spelt: {advice}."
    return f"the header {header!r} {problem} Or date it: ak.sources.vintage_matrix(path, dates={{{header!r}: ...}})."


def require_known(sheet: Sheet, vintages: Sequence[Vintage], dates: Mapping[str, Any]) -> None:
    for unknown in dates.keys() - {name for v in vintages for name in (v.header, v.name)}:
        raise sheet.refuse(
            f"dates= names {unknown!r}, which is none of its vintages. Name one by its header, such as "
            f"{vintages[0].header!r}, or as {vintages[0].name!r}."
        )


def release_times(
    sheet: Sheet, vintages: Sequence[Vintage], day: int | None, dates: Mapping[str, Any]
) -> tuple[list[str], tuple[str, ...]]:
    """Each vintage's release in ISO form, and what was assumed to get it."""
    if day is not None and day not in range(1, 32):
        raise sheet.refuse(f"day={day!r} is no day of a month. Give one from 1 to 31.")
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
