"""The date or time in the name of a file or its folder."""

import re
from urllib.parse import unquote

from asknown.sources._dates import Unreadable, respell
from asknown.sources._sheet import Sheet

_DAY = r"(?P<day>(?:19|20)\d\d(?P<mark>[-_.]?)\d\d(?P=mark)\d\d)"
_TIME = (
    r"(?P<lead>[T_ -]?)(?P<hour>\d\d)(?P<colon>[-:._]?)(?P<minute>\d\d)"
    r"(?:(?P=colon)(?P<second>\d\d))?"
    r"(?P<fraction>[.,]\d{3,9})?(?:[ _]?(?P<half>[AaPp][Mm])(?![A-Za-z]))?"
)
_OTHER = r"(?P<other>\d\d?[-.]\d\d?[-.]\d{4}|(?:19|20)\d\d(?:[-_]\d\d|[-_]?[Qq][1-4]))"
_DATED = re.compile(rf"(?<!\d)(?:{_DAY}(?:{_TIME})?|{_OTHER})(?!\d)")
_OFFSET = re.compile(
    r"(?P<utc>[ _-]?(?:UTC|GMT|utc|gmt))?[ _]?(?P<sign>[-+])(?P<hours>0\d|1[0-4])"
    r"(?:[-:._]?(?P<minutes>00|30|45))?(?!\d)"
)
_UTC = re.compile(r"Z|[ _-]?(?i:z|utc|gmt)(?![A-Za-z])")
_ZONE_NAME = re.compile(
    r"[ _-]?((?:[ECMPAH]|AK)[SD]?T|[CEW]ES?T|[BIJK]ST|AE[SD]T|NZ[SD]T|MSK|HKT|SGT)(?![A-Za-z])"
)
_COUNTER = re.compile(r"[_ -]00\d+")
_BY_HAND = "ingest with released_at= mapping each file's name to its release"


def named_time(sheet: Sheet) -> tuple[str, str]:
    """The time in ISO form, and the name that gives it."""
    names = map(unquote, (sheet.path.name, sheet.path.parent.name) if sheet.path else ())
    matches = next(filter(None, (list(_DATED.finditer(name)) for name in names)), [])
    if len(matches) != 1:
        raise sheet.refuse(
            "a dump needs one date in its name or its folder's, such as 2024-05-31, "
            f"and it has {len(matches)}. Rename it, or {_BY_HAND}."
        )
    match = matches[0]
    text = (match["other"] or match["day"]).replace("_", "-")
    if _COUNTER.fullmatch(counter := match[0].removeprefix(match["day"] or match[0])):
        raise sheet.refuse(
            f"{counter!r} in its name may be a part's number, or a time just after midnight. Put 'part' before a "
            f"number or 'T' before a time, or {_BY_HAND}."
        )
    if match["hour"]:
        seconds = (match["second"] or "00") + (match["fraction"] or "").replace(",", ".")
        text += f"T{match['hour']}:{match['minute']}:{seconds}{match['half'] or ''}{_zone(sheet, match)}"
    try:
        return respell(text, date_format=sheet.options.get("date_format")), match.string
    except Unreadable as problem:
        raise sheet.refuse(f"{match[0]!r} in its name {problem}") from None


def _zone(sheet: Sheet, time: re.Match[str]) -> str:
    """The zone that follows a time. Were it ignored, the time would be read in the dataset's zone."""
    if offset := _OFFSET.match(time.string, time.end()):
        # After a time that is not in ISO form, a bare -01 is likelier to number a part.
        if (
            offset["utc"]
            or offset["minutes"]
            or offset["sign"] == "+"
            or time["lead"] == "T"
            or time["colon"] == ":"
        ):
            return f"{offset['sign']}{offset['hours']}:{offset['minutes'] or '00'}"
    if _UTC.match(time.string, time.end()):
        return "Z"
    if name := _ZONE_NAME.match(time.string, time.end()):
        raise sheet.refuse(
            f"{name[1]} in its name may be a time zone, and such letters mean different zones in different "
            f"countries. Write it as an offset such as -0800, or {_BY_HAND}."
        )
    return ""
