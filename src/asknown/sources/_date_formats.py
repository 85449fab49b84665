"""What `date_format=` fits, and which one to suggest for text that we cannot read."""

import datetime as dt
import re
from collections.abc import Sequence
from functools import cache

_WIDTHS = {"Y": r"\d{4}", "G": r"\d{4}", "y": r"\d\d", "j": r"\d{3}"} | dict.fromkeys("aAbBp", r"[^\W\d_]+")
_WIDTHS["z"] = r"(?:Z|[-+]\d\d:?\d\d)"
_USUAL = (
    *(
        mark.join(order)
        for mark in "/-."
        for order in (("%m", "%d", "%y"), ("%d", "%m", "%y"), ("%y", "%m", "%d"))
    ),
    *(mark.join(order) for mark in ("-", " ", "") for order in (("%d", "%b", "%y"), ("%b", "%y"))),
    *(
        "%b %d, %y",
        "%B %y",
        "%Y%m",
        "%Y.%m",
        "%m.%Y",
        "%m/%y",
        "%m%d%y",
        "%d%m%y",
        "%y%m%d",
        "%m%d%Y",
        "%d%m%Y",
    ),
    *(f"{day} %H:%M{seconds}" for day in ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y") for seconds in ("", ":%S")),
    *("%Y%m%d%H%M%S", "%Y%m%dT%H%M%S"),
)


def parsed(text: str, date_format: str | None) -> dt.datetime | None:
    """The time, if the whole text fits."""
    if date_format is None:
        return None
    # Where no mark parts the fields, strptime would take the year 1960 for 1/9/60. A spreadsheet drops one zero.
    if re.fullmatch(r"(%[YymdHMS])+", date_format):
        if len(text) < len(dt.datetime(2000, 1, 1).strftime(date_format)) - (date_format[1] in "md"):
            return None
    try:
        return dt.datetime.strptime(text, date_format)
    except ValueError, re.error:
        return None


def found_in(text: str, date_format: str | None) -> dt.datetime | None:
    """The time, if one part of the text fits, as in `Aug-24 [2019 prices]`."""
    if date_format is None:
        return None
    times = {parsed(part, date_format) for part in (text, *_pattern(date_format).findall(text))} - {None}
    return times.pop() if len(times) == 1 else None


def as_iso(time: dt.datetime, date_format: str) -> str:
    """A format without a day names a month or a year, which as a release is its last day and not its first."""
    for directives, length in (("%[HIX]", None), ("%[djwuaA]", 10), ("%[mbB]", 7)):
        if re.search(directives, date_format):
            return time.isoformat()[:length]
    return time.isoformat()[:4]


def advice(text: str, column: Sequence[str]) -> str:
    """What to do about a cell that is no date to us. A format should also fit the cells that are spelt alike."""
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", text):
        return "It may be a spreadsheet's serial number: format the column as dates there."
    marks = re.sub(r"\w+", "", text)
    alike = [other for other in column if re.sub(r"\w+", "", other) == marks]
    if words := suggestion([text, *alike]) or suggestion([text]):
        return f"Say how it is spelt: {words}."
    if re.fullmatch(r"\d{9,19}(\.\d+)?", text):
        return "It may be Unix time: convert it, as with pd.to_datetime(column, unit=...)."
    return "Correct it, remove its row, or give its strptime format as date_format=."


def suggestion(texts: Sequence[str], *, within: bool = False) -> str | None:
    """The words to add for the usual formats that fit all these texts, or a part of each if `within`."""
    read = found_in if within else parsed
    fitting = [f'"{usual}"' for usual in _USUAL if all(read(text, usual) for text in texts)]
    if not fitting:
        return None
    return " or ".join([f"ak.sources.file(path, date_format={fitting[0]})", *fitting[1:]])


@cache
def _pattern(date_format: str) -> re.Pattern[str]:
    digits = r"\d\d" if re.search("%.%", date_format) else r"\d\d?"
    body = re.sub(r"%(.)|.", lambda m: _WIDTHS.get(m[1], digits) if m[1] else re.escape(m[0]), date_format)
    return re.compile(
        rf"(?<![^\W_]){body}(?!\d)" if date_format[:2] in ("%b", "%B") else rf"(?<!\d){body}(?!\d)",
        re.IGNORECASE,
    )
