"""Infers a frequency from dates, where they leave no doubt, and holds later dates to it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from asknown._model.spec import Spec
from asknown._time.calendar import Calendar
from asknown._time.duration import DAY, HOUR
from asknown._time.frequency import WEEKLY, nests
from asknown._time.times import Array, BadTime, Times
from asknown._time.zones import to_utc, to_wall
from asknown.errors import InputError

_POINTS = {
    "first_day": "start",
    "last_day": "last day",
    "last_month": "last month's first day",
    "names": "name, or first or last day",
}


def infer_frequency(observed: Sequence[Times], zone: str | None) -> tuple[str, str]:
    """Gives the frequency, and the point by which the source dates its periods, such as their first day."""
    if not observed:
        raise InputError("The source has no rows to show its frequency. Check it, or give frequency=.")
    names = {times.named for times in observed}
    if len(names) == 1 and (name := names.pop()):
        return name, "names"
    distinct = [Times(times.kind, pa.array(times.micros).unique().to_numpy()) for times in observed]
    candidates = [(unit, point) for unit in ("Y", "Q", "M") for point in ("first_day", "last_day")]
    candidates += [("Q", "last_month"), *((week, "last_day") for week in WEEKLY), ("D", "first_day")]
    for unit, point in [*candidates, ("h", "first_day")]:
        calendar = Calendar(unit, zone)
        position = np.concatenate([calendar.beginning(times) for times in distinct])
        if not _at_point(position, calendar, point).all():
            continue
        periods = np.unique(calendar.period_at(position))
        # Days with no weekends among them may be trading days, whose lags count observations.
        could_be_trading_days = unit == "D" and not {2, 3} <= set(np.unique(periods % 7).tolist())
        if 1 in np.diff(periods) and not could_be_trading_days:
            return unit, point
    shown = ", ".join(distinct[0].midnights_as_dates().text(row) for row in range(min(len(distinct[0]), 3)))
    raise InputError(
        f"The periods ({shown}, ...) do not settle the frequency. Give frequency= as Y, Q, M, a week by its "
        "last day (W-SAT), D, h, 'irregular' (such as trading days) or 'records'. For things that happen, "
        "such as purchases, pass frequency='events'."
    )


def read_periods(times: Times, spec: Spec, *, declared: bool) -> Array:
    """Gives `observed_at` as it is stored. `declared` says that the user or the reader gave the frequency."""
    calendar = spec.calendar
    if times.named and times.named != spec.frequency and spec.is_calendar:
        if not nests(times.named, spec.frequency) or (spec.inferred_from and not declared):
            raise BadTime(
                f"these periods are of frequency {times.named}, and the dataset's is {spec.frequency}. "
                "Put them in a dataset of their own."
            )
    if times.kind == "date" and calendar.unit in ("Y", "Q", "M", "D") and len(times) > 10_000:
        low, high = int(times.micros.min()), int(times.micros.max())
        if (high - low) // DAY < len(times) // 4:  # few distinct days, so work on those
            day = (times.micros - low) // DAY
            used = np.zeros((high - low) // DAY + 1, bool)
            used[day] = True
            stand_ins = np.where(used, np.arange(low, high + 1, DAY), low)
            try:
                return _read_periods(Times("date", stand_ins, times.named), spec, declared).take(day)
            except BadTime as error:
                raise BadTime(str(error), int(np.argmax(day == error.position))) from None
    return _read_periods(times, spec, declared)


def _read_periods(times: Times, spec: Spec, declared: bool) -> Array:
    calendar = spec.calendar
    position = calendar.beginning(times)
    if times.kind == "zoneless" and calendar.stamped:
        once = to_utc(times.micros, calendar.zone, late=True) == position
        _require(
            once, times, f"happens twice in {calendar.zone}, as the clocks go back. Give the times a zone."
        )
    if times.zone and not calendar.stamped and (meant := _midnights(times)) is not None:
        _require(
            position // DAY == meant,
            times,
            f"is a midnight in {times.zone}, but another day in the dataset's zone, {calendar.zone or 'UTC'}. "
            "Give dates, or create the dataset with that timezone=.",
        )
    if not spec.is_calendar and spec.observed_by == "day":
        _require(
            position % DAY == 0,
            times,
            "has a time of day, and this dataset's observed_at is a date. "
            "Give dates, or use a dataset that was created with timestamps.",
        )
    elif spec.inferred_from and not declared and not times.named:
        _require(
            _at_point(position, calendar, spec.inferred_from),
            times,
            f"is not its period's {_POINTS[spec.inferred_from]}, from which the frequency {spec.frequency} "
            f"was inferred. If it does name that period, pass frequency={spec.frequency!r}.",
        )
    return calendar.shown(calendar.period_at(position))


def _midnights(times: Times) -> Array | None:
    """Gives the days that these times begin in their own zone, or None unless all are midnights.

    Text gives only its first row's offset, so the other rows may be an hour off for summer time.
    """
    days, past = np.divmod(to_wall(times.micros, times.zone) + HOUR, DAY)
    return days if (past[:1] == HOUR).all() and np.isin(past, (0, HOUR, 2 * HOUR)).all() else None


def _require(holds: Array, times: Times, fault: str) -> None:
    if not holds.all():
        position = int(np.argmin(holds))
        raise BadTime(f"{times.text(position)} {fault}", position)


def _at_point(position: Array, calendar: Calendar, point: str) -> Array:
    period = calendar.period_at(position)
    first, last = calendar.start(period), calendar.end(period) - (HOUR if calendar.stamped else DAY)
    if point == "last_month":
        months = Calendar("M")
        return position == months.start(months.period_at(last))
    return (position == first) & (point != "last_day") | (position == last) & (point != "first_day")
