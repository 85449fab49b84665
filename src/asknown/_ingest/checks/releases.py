"""Release times that cannot be right: in the future, or copied from the period."""

from __future__ import annotations

import time

import numpy as np

from asknown._model.spec import Spec
from asknown._time.calendar import Calendar
from asknown._time.clock import Clock
from asknown._time.duration import DAY, HOUR, SECOND
from asknown._time.times import Array, BadTime, Times
from asknown._time.zones import to_wall
from asknown.errors import InputError

_FIRST_ZONE_LEAD = 14 * HOUR
# The clock that stamped a release may run a little ahead of this machine's.
_CLOCK_SKEW = 300 * SECOND


def refuse_future(stated: Times, clock: Clock) -> None:
    """A date that has begun anywhere on Earth is not in the future."""
    if not len(stated):
        return
    now, position = int(time.time() * SECOND) + _CLOCK_SKEW, int(np.argmax(stated.micros))
    newest = stated.take([position])
    if newest.kind == "zoneless" and clock.zone and not clock.by_day:
        limit = int(to_wall(np.array([now]), clock.zone)[0])
    else:
        limit = now if newest.kind == "zoned" else now + _FIRST_ZONE_LEAD
    if newest.micros[0] > limit:
        raise BadTime(
            f"{newest.midnights_as_dates().text()} lies in the future, so nothing can have been published "
            "then. Correct it, or load the row once it is out.",
            position,
        )


def on_first_days(observed: Array, released: Array, spec: Spec) -> bool:
    """Whether every row is released as its period begins, by a clock that could have dated it later."""
    calendar, clock = spec.calendar, spec.clock
    is_short = calendar.unit in ("D", "h")
    if not spec.is_calendar or (is_short and clock.by_day):
        return False

    def all_are(rows: slice) -> bool:
        period = calendar.period_of(observed[rows])
        start = calendar.start(period)
        if is_short:
            return bool((released[rows] == calendar.utc(start)).all())
        if spec.inferred_from == "last_month":  # the period column then gives the start of the last month
            months = Calendar("M")
            start = months.start(months.period_at(calendar.end(period) - 1))
        day = released[rows] if clock.by_day else to_wall(released[rows], clock.zone) // DAY
        return bool((day == start // DAY).all())

    return all_are(slice(1)) and all_are(slice(None))


def in_advance(name: str, spec: Spec) -> InputError:
    return InputError(
        f"Every value for {name!r} is released at the start of its period (frequency {spec.frequency}), as "
        "when released_at is a copy of the period column. A total would then be known before it happened. "
        "Give the real release times, or drop='released_at' and a delay= from each period's end. If the "
        "values are known in advance, as a budget or a rent is, pass in_advance=True."
    )
