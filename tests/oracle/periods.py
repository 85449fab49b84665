"""Calendars on the wall clock. A period is named by the zoneless datetime at which it begins."""

import calendar
import re
from datetime import datetime, time, timedelta

TICK = timedelta(microseconds=1)
DAY = timedelta(days=1)

# Periods in which nothing is stored: before every observation, and after every one.
BEFORE, AFTER = datetime.min, datetime.max

MONTHS = {"Y": 12, "Q": 3, "M": 1}
WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]


def is_calendar(frequency):
    return frequency not in ("irregular", "records", "events")


def is_date(moment):
    return not isinstance(moment, datetime)


def midnight(day):
    return datetime.combine(day, time())


def period_of(frequency, wall):
    if frequency == "h":
        return wall.replace(minute=0, second=0, microsecond=0)
    if frequency == "D":
        return midnight(wall.date())
    if frequency in MONTHS:
        return datetime(wall.year, wall.month - (wall.month - 1) % MONTHS[frequency], 1)
    first_weekday = WEEKDAYS.index(frequency.removeprefix("W-")) + 1
    return midnight(wall.date()) - (wall.weekday() - first_weekday) % 7 * DAY


def shift(frequency, period, steps):
    if period in (BEFORE, AFTER):
        return period
    if frequency in MONTHS:
        return add_months(period, steps * MONTHS[frequency])
    return period + steps * {"h": timedelta(hours=1), "D": DAY}.get(frequency, 7 * DAY)


def parts(fine, coarse, period):
    """The periods of the fine frequency that make up one of the coarse."""
    found = [period]
    while period != BEFORE and shift(fine, found[-1], 1) < shift(coarse, period, 1):
        found.append(shift(fine, found[-1], 1))
    return found


def shown(frequency, period):
    """A week goes by its last day, any other period by its beginning."""
    return period + 6 * DAY if frequency.startswith("W-") else period


def add_months(wall, months):
    year, month = divmod(wall.year * 12 + wall.month - 1 + months, 12)
    last_day = calendar.monthrange(year, month + 1)[1]
    at_month_end = (wall + DAY).day == 1
    return wall.replace(year, month + 1, last_day if at_month_end else min(wall.day, last_day))


def add(wall, duration, sign=1):
    count, unit = re.fullmatch(r"(\d+)([a-z]+)", duration).groups()
    count = sign * int(count)
    if unit in ("mo", "y"):
        # Midnight closes the day before it, and it is that day which may be a month's end.
        return add_months(wall - TICK, count * (12 if unit == "y" else 1)) + TICK
    return wall + timedelta(**{{"min": "minutes", "h": "hours", "d": "days", "w": "weeks"}[unit]: count})
