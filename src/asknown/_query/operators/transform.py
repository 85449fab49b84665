"""A user's function of an entity's whole series, called inside each vintage."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.arrays import DatetimeArray

from asknown._model.functions import Function
from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.bind.types import require_numbers
from asknown._query.evaluate.questions import AnyValue, Changed, Question, Resolved, Settling
from asknown._query.evaluate.series import Derived, Series
from asknown._query.evaluate.whole_series import WholeSeries
from asknown._query.fetch.cells import NO_PERIOD
from asknown._query.fetch.points import Points
from asknown._query.values import Values, aligned, defined, numbers
from asknown._storage.cache import Cache
from asknown._time.duration import DAY
from asknown._time.times import Array
from asknown.errors import InputError

# Recent results are kept for the terms that read the same vintage at another period.
_KEPT_BYTES, _BYTES_AN_ENTRY = 2**24, 400


def bind(binder: Binder, node: Call, function: Function) -> Series:
    operand = binder.periodic(node)
    require_dates(node, operand)
    require_numbers(node, operand.type)
    return Transform.of(operand, function, type="float", causal=False, costly=True)


@dataclass(eq=False)
class Transform(Derived):
    function: Function
    results: Cache = field(default_factory=lambda: Cache(_KEPT_BYTES))
    """They are found by a hash of the function's input, so a result can never reach another vintage."""

    def _values(self, points: Points) -> Values:
        whole, found = WholeSeries.seen_by(self.operand, points), np.full(len(points), np.nan)
        entities = np.column_stack([whole.last.readings.cursor(source).entity for source in self.sources])
        for held, extents in whole.blocks():
            values, is_stated, periods = aligned(
                numbers(self.operand.values(held)), self.operand.ask(AnyValue(), held), held.period
            )
            has_value, dates = is_stated & ~np.isnan(values), self._dates(periods)
            for extent in extents:
                if not len(valued := extent.of(has_value).nonzero()[0]):
                    continue
                start = len(values) + extent.start
                span = slice(start + valued[0], start + valued[-1] + 1)
                key = hashlib.sha256(entities[extent.vintage].tobytes())
                key.update(periods[span].data)
                key.update(values[span].tobytes())
                call = partial(self._call, values[span], dates[span], whole.last, extent.vintage)
                result = self.results.get(key.digest(), call, lambda kept: kept.nbytes + _BYTES_AN_ENTRY)
                asking = whole.points_of(extent.vintage)
                found[asking] = _at(points.period.take(asking), periods[span], result)
        return defined(found)

    def _dates(self, periods: Array) -> DatetimeArray:
        """The periods as `view.read` shows them."""
        calendar = self.axis.calendar
        micros = np.multiply(calendar.shown(periods), 1 if calendar.stamped else DAY, dtype=np.int64)
        return pd.DatetimeIndex(micros.view("M8[us]"), tz="UTC" if calendar.stamped else None).array

    def _call(self, values: Array, dates: DatetimeArray, vintages: Points, vintage: int) -> Array:
        """The function gets copies, since the block that these are slices of holds other vintages too."""
        index = pd.DatetimeIndex(dates.copy(), name="observed_at", copy=False)
        try:
            result = self.function.call(pd.Series(values.copy(), index, copy=False))
        except Exception as error:
            raise InputError(
                f"{self._describe(vintages, vintage, len(dates))} raised {type(error).__name__}: {error}"
            ) from error
        try:
            return _numbers_on(dates, result)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self._describe(vintages, vintage, len(dates))} returned what cannot be used: {error}. "
                "Return a Series of numbers on the index that it was given, as .reindex(series.index) does."
            ) from None

    def _describe(self, vintages: Points, vintage: int, length: int) -> str:
        """Names the function, the entity and the time."""
        sources = []
        for source in self.sources:
            cursor = vintages.readings.cursor(source)
            entity = cursor.cells.entities.slice(cursor.entity[vintage], 1).to_pylist()
            keys = "".join(f", {key}={value!r}," for row in entity for key, value in row.items())
            time = source.dataset.spec.clock.text(cursor.time[vintage])
            sources.append(f"{source.dataset.name!r}{keys.replace(',,', ',')} as of {time}")
        return f"transform({self.function}), given {length:,} periods of {' and '.join(sources)},"

    def _ask(self, question: Question, points: Points) -> Array:
        answer = self.operand.ask(question, points)
        if not (isinstance(question, Changed) and question.reaches_back):
            return answer
        # A value depends on the whole series, but a label waits only for its own period.
        about_all: list[Changed] = [question]
        if isinstance(question, Resolved):
            about_all = [Settling(question.as_instant)]
            about_all += [] if isinstance(question, Settling) else [Changed(question.as_instant)]
        whole, latest = WholeSeries.seen_by(self.operand, points), np.full(len(points), -np.inf)
        for each in about_all:
            for vintage, time in enumerate(_last_time(whole, replace(each, whole=False))):
                asking = whole.points_of(vintage)
                latest[asking] = np.maximum(latest[asking], time)
        return np.maximum(*aligned(answer, latest))


def _last_time(whole: WholeSeries, question: Changed) -> Array:
    """For each vintage, the latest of its periods' answers that has come."""
    times, last = np.full(len(whole.last), -np.inf), whole.last
    for held, extents in whole.blocks(question.causal):
        answers = np.nan_to_num(whole.series.ask(question, held), posinf=-np.inf, neginf=-np.inf)
        for extent in extents:
            times[extent.vintage] = extent.of(answers).max()
    return question.across(
        whole.series.axis, last.readings, np.full(len(last), NO_PERIOD), last.period, times
    )


def _at(wanted: Array, periods: Array, values: Array) -> Array:
    place = periods.searchsorted(wanted)
    return np.where(periods.take(place, mode="clip") == wanted, values.take(place, mode="clip"), np.nan)


def _numbers_on(dates: DatetimeArray, result: Any) -> Array:
    """A copy of what the function returned. An array, as SciPy's filters give, is taken in the input's order."""
    if not isinstance(result, pd.Series | np.ndarray):
        raise TypeError(f"it is a {type(result).__name__}")
    if result.shape != (len(dates),):
        raise ValueError(f"its shape is {result.shape}")
    if result.dtype.kind not in "fiubO":
        raise TypeError(f"it holds {result.dtype}")
    if isinstance(result, np.ndarray):
        return np.ma.filled(result.astype(float), np.nan)
    if result.index.dtype != dates.dtype or (result.index.asi8 != dates.asi8).any():
        if not (result := result.sort_index()).index.equals(pd.DatetimeIndex(dates)):
            raise ValueError("it has another index")
    return result.to_numpy(float, copy=True, na_value=np.nan)
