"""Checks the numbers and lengths that the methods of an expression take."""

import numbers
from datetime import date, timedelta
from typing import Any, Literal, get_args
from uuid import UUID
from zoneinfo import ZoneInfo

from asknown._model.nodes import MAX_PERIODS
from asknown._time.duration import Duration, duration
from asknown.errors import InputError

Length = str | timedelta
Closed = Literal["left", "right", "both", "none"]


def zone_name(value: object) -> str:
    """The name of a time zone that exists."""
    try:
        return ZoneInfo(str(value)).key
    except KeyError, ValueError, OSError:
        raise InputError(f"timezone {value!r} is unknown. Use a name like 'America/New_York'.") from None


def whole_number(value: Any, what: str, low: int, high: int = MAX_PERIODS, advice: str = "") -> int:
    is_whole = (
        isinstance(value, numbers.Integral) and hasattr(value, "__index__") and not isinstance(value, bool)
    )
    if not is_whole or not low <= int(value) <= high:
        advice = advice if is_whole and value < 0 else ""
        raise InputError(f"{what}({value!r:.80}) needs a whole number from {low:,} to {high:,}.{advice}")
    return int(value)


def count_or_duration(value: Any, what: str) -> int | Duration:
    return duration(value, what) if isinstance(value, str | timedelta) else whole_number(value, what, 1)


def key_value(name: str, value: Any) -> str | int:
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, str | UUID):
        return str(value)
    if type(value).__name__ == "bool":  # Python's own or NumPy's
        return "true" if value else "false"
    if isinstance(value, numbers.Integral) and abs(int(value)) < 2**63:
        return int(value)
    raise InputError(
        f"{value!r:.80} cannot be a value of key {name!r}. Give text, a date, a boolean or a whole number."
    )


def number(value: Any, what: str, low: float, high: float = 1e300) -> float:
    """A whole number stays one, so that it prints as it was written."""
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or not low <= float(value) <= high:
        least = "above 0" if 0 < low < 1 else f"of at least {low:g}"
        most = f" and at most {high:g}" if high < 1e300 else ""
        raise InputError(f"{what} is {value!r:.80}. Give a number {least}{most}.")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def closed_ends(closed: Any, *, has_start: bool = True) -> str | None:
    """A window that counts its periods, or takes all of them, has only its end to choose."""
    choices = get_args(Closed) if has_start else ("left", "right")
    if closed is not None and (not isinstance(closed, str) or closed not in choices):
        raise InputError(f"closed={closed!r:.80} does not suit this window. Use one of {choices}.")
    return closed
