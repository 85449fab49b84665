"""Checks the numbers and lengths that the methods of an expression take."""

from __future__ import annotations

import numbers
from datetime import timedelta
from typing import Any

from asknown._model.nodes import MAX_PERIODS
from asknown._time.duration import Duration, duration
from asknown.errors import InputError

Length = str | timedelta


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
