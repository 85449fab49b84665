"""From a triangle's delays to the days of its reports."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from asknown._ingest.inference import infer_frequency
from asknown._time.calendar import Calendar
from asknown._time.duration import DAY, Duration, duration
from asknown._time.frequency import CALENDAR, MONTHS_IN
from asknown._time.times import Array, Times
from asknown.errors import InputError
from asknown.sources._sheet import Sheet

CountedFrom = Literal["start", "end"]

_PERIODS = {"Y": "1y", "Q": "3mo", "M": "1mo", "D": "1d"}


@dataclass(frozen=True)
class Counting:
    """How delays are counted, and how long a report takes to come out, as far as the user has said."""

    unit: Duration | None
    counted_from: CountedFrom | None
    lag_days: int | None

    def reports(self, sheet: Sheet, periods: Times, delays: Array) -> tuple[Times, str]:
        """The day of each row's report, and what was taken to get it."""
        calendar = Calendar(frequency := _frequency(sheet, periods))
        period = calendar.period_holding(periods)
        unit, counted_from = self._settled(sheet, frequency, delays)
        edges = calendar.start(period) if counted_from == "start" else calendar.end(period)
        ends = edges + delays * unit.micros
        if unit.months:
            months = edges.view("M8[us]").astype("M8[M]") + (delays * unit.months).astype("m8[M]")
            ends = months.astype("M8[us]").view(np.int64)
        if self.unit is None and not _has_one_edge(period, delays, ends):
            raise sheet.refuse(
                f"its newest periods would not end on the same report if a delay counted {unit.text}. "
                f'Say what it counts: ak.sources.triangle(source, unit="1d"), or unit="{unit.text}".'
            )
        said = f"A delay is taken to count units of {unit.text} from the {counted_from} of its period."
        return Times.of_days((ends // DAY - 1).astype(np.int32)), said

    def _settled(self, sheet: Sheet, frequency: str, delays: Array) -> tuple[Duration, CountedFrom]:
        first, months = int(delays.min()), MONTHS_IN.get(frequency, 1)
        is_age = months > 1 and first == months and not (delays % months).any()  # as in 12, 24, 36
        unit = self.unit or duration("1mo" if is_age else _PERIODS.get(frequency, "1w"))
        if unit.months and frequency not in MONTHS_IN:
            raise sheet.refuse(f"its periods are days or weeks, and unit={unit.text!r} is months. Give days.")
        if self.counted_from or is_age or first == 0 or frequency == "D":
            return unit, self.counted_from or ("start" if is_age else "end")
        raise sheet.refuse(
            f"its delays begin at {first}. If they are ages, so that a period's own reports are the first, as "
            'actuaries count, say so: ak.sources.triangle(source, counted_from="start"). If they count from '
            'the end of each period, give counted_from="end".'
        )


def _frequency(sheet: Sheet, periods: Times) -> str:
    frequency = sheet.request.frequency
    if frequency is None:
        try:
            frequency = infer_frequency([periods], None)[0]
        except InputError as error:
            raise sheet.refuse(str(error)) from None
        if frequency.startswith("W"):
            raise sheet.refuse(
                "its periods are weeks, and a date may be a week's first day or its last. Name the last: "
                f"frequency={frequency!r} if that is the day of {periods.text()}."
            )
    if frequency == "h" or periods.kind != "date":
        raise sheet.refuse(
            "its periods have a time of day, and delays count days or more. Give report times."
        )
    return frequency if frequency in CALENDAR else "D"


def _has_one_edge(period: Array, delays: Array, ends: Array) -> bool:
    """In the wrong unit, a triangle's older periods would have been reported on long after its newest."""
    newest = period == period.max()
    return delays[newest].max() == delays.max() or np.mean(ends > ends[newest].max()) < 0.25
