"""The names of frequencies. They are stored, so they are our own and never pandas' aliases."""

from asknown.errors import InputError

WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
WEEKLY = tuple(f"W-{day}" for day in WEEKDAYS)
MONTHS_IN = {"Y": 12, "Q": 3, "M": 1}
CALENDAR = (*MONTHS_IN, *WEEKLY, "D", "h")
FREQUENCIES = (*CALENDAR, "irregular", "records", "events")

_BY_LOWER_CASE = {name.lower(): name for name in FREQUENCIES}


def frequency_name(value: object) -> str:
    name = _BY_LOWER_CASE.get(str(value).strip().lower())
    if name is None:
        raise InputError(
            f"frequency {value!r} is unknown. Use Y, Q, M, D, h, a week by its last day such as W-SAT, "
            "irregular, records or events."
        )
    return name


def resamples(inner: str, outer: str) -> bool:
    """Whether `inner` data can be grouped by `outer` periods. A week goes with its last day."""
    if inner == "irregular":
        return outer in CALENDAR and outer != "h"
    return outer in MONTHS_IN if inner in WEEKLY else nests(inner, outer)


def nests(inner: str, outer: str) -> bool:
    """Whether every `outer` period is made of several whole `inner` periods."""
    if inner == outer or inner not in CALENDAR or outer not in CALENDAR:
        return False
    if inner in MONTHS_IN:
        return MONTHS_IN.get(outer, 0) > MONTHS_IN[inner]
    return inner == "h" or (inner == "D" and outer != "h")
