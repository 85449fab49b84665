"""Release times that cannot be right: in the future, or copied from the period."""

import time

import numpy as np

from asknown._ingest.received import Received
from asknown._model.spec import Spec
from asknown._storage.dataset import Dataset
from asknown._storage.snapshots import ALWAYS
from asknown._time.calendar import Calendar
from asknown._time.clock import Clock
from asknown._time.duration import DAY, HOUR, SECOND
from asknown._time.times import Array, BadTime, Times
from asknown._time.zones import to_wall
from asknown.errors import InputError

_FIRST_ZONE_LEAD = 14 * HOUR
# The clock that stamped a release may run a little ahead of this machine's.
_CLOCK_SKEW = 300 * SECOND
# One or two figures for the month to date may well share their day of the month.
_FEWEST_PERIODS = 3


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


def newest_so_far(dataset: Dataset) -> int:
    """The newest stored release that has happened. A delay, or a slip in an old store, can put one in the future."""
    now = int(time.time() * SECOND) + _CLOCK_SKEW
    limit = (now + _FIRST_ZONE_LEAD) // DAY if dataset.spec.clock.by_day else now
    newest = dataset.release_range[1] if dataset.release_range else ALWAYS
    return (
        newest
        if newest <= limit
        else int(dataset.releases.max(initial=ALWAYS, where=dataset.releases <= limit))
    )


class EarlyReleases:
    """Watches for release times that were computed from the period column, and so come before the periods end.

    That shows in two ways. Every row is released just as its period begins. Or, in several periods, every row
    is released the same time after the date in its period column, and before the period's last day.
    """

    def __init__(self) -> None:
        self._at_start: bool | None = None
        self._follows_dates = True
        self._lag: int | None = None
        self._periods: set[int] = set()

    def note(self, batch: Received, observed: Array, released: Array, spec: Spec) -> None:
        """Takes a batch, with its periods and releases as they are stored. The first row usually settles it."""
        for rows in (slice(1), slice(None)):
            if self._at_start is not False:
                self._at_start = _at_start(observed[rows], released[rows], spec)
            if self._follows_dates:
                self._follows_dates = self._has_the_lag(batch, rows) and _before_last_day(
                    observed[rows], released[rows], spec
                )
        if self._follows_dates:
            self._periods.update(np.unique(observed)[:_FEWEST_PERIODS].tolist())

    def refuse(self, name: str, spec: Spec) -> None:
        if self._at_start:
            when = "at the start of its period"
        elif self._follows_dates and len(self._periods) >= _FEWEST_PERIODS:
            when = "at the same point inside its period"
        else:
            return
        raise InputError(
            f"Every value for {name!r} is released {when} (frequency {spec.frequency}), as when released_at is "
            "copied or counted from the period column. A total would then be known before it happened. "
            "Give the real release times, or drop='released_at' and a delay= from each period's end. If the "
            "values are known in advance, as a budget or a rent is, pass in_advance=True."
        )

    def _has_the_lag(self, batch: Received, rows: slice) -> bool:
        if batch.released is None or batch.observed is None or batch.assumptions:
            return False
        lags = batch.released.micros[rows] - batch.observed.micros[rows]
        self._lag = int(lags[0]) if self._lag is None else self._lag
        return self._lag >= 0 and bool((lags == self._lag).all())


def _at_start(observed: Array, released: Array, spec: Spec) -> bool:
    """Whether every row is released as its period begins, by a clock that could have dated it later."""
    calendar, is_short = spec.calendar, spec.frequency in ("D", "h")
    if not spec.is_calendar or (is_short and spec.clock.by_day):
        return False
    period = calendar.period_of(observed)
    start = calendar.start(period)
    if is_short:
        return bool((released == calendar.utc(start)).all())
    if spec.inferred_from == "last_month":  # the period column then gives the start of the last month
        months = Calendar("M")
        start = months.start(months.period_at(calendar.end(period) - 1))
    return bool((_days(released, spec.clock) == start // DAY).all())


def _before_last_day(observed: Array, released: Array, spec: Spec) -> bool:
    if not spec.is_calendar or spec.frequency in ("D", "h"):
        return False
    ends = spec.calendar.end(spec.calendar.period_of(observed))
    return bool((_days(released, spec.clock) < ends // DAY - 1).all())


def _days(released: Array, clock: Clock) -> Array:
    return released if clock.by_day else to_wall(released, clock.zone) // DAY
