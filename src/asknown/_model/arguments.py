"""Checks the numbers and lengths that the methods of an expression take."""

from __future__ import annotations

import numbers
from datetime import date, timedelta
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from asknown._model.nodes import MAX_PERIODS
from asknown._time.duration import Duration, duration
from asknown.errors import InputError

Length = str | timedelta


def zone_name(value: object) -> str:
    """The name of a time zone that exists."""
    try:
        return ZoneInfo(str(value)).key
    except (KeyError, ValueError, OSError):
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
