"""Reads dates, timestamps, ISO text and period names."""

import re
from calendar import monthrange
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from asknown._time.duration import DAY, SECOND
from asknown._time.times import TIMESTAMP, BadTime, Kind, Times
from asknown.errors import InputError

_EPOCH = datetime(1970, 1, 1)
_EARLIEST, _LATEST = (np.datetime64(day, "us").astype(np.int64) for day in ("0001-01-01", "10000-01-01"))
_PERIOD = re.compile(r"([0-9]{4})(?:[-: ]?Q([1-4])|(?:[-:]|[-: ]?M)([0-9]{1,2}))?", re.IGNORECASE)
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8}")
_STAMP = re.compile(
    r"([0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}(?::[0-9]{2}){0,2})(?:(?<=:..:..)[.,]([0-9]{1,30}))?"
    r" ?(Z|UTC|[-+][0-9]{2}(?::?[0-9]{2}){0,2})?",
    re.IGNORECASE,
)
_KIND_NAMES = {"date": "a date", "zoned": "a timestamp with a zone", "zoneless": "a timestamp without a zone"}


def read_time(value: Any, what: str, *, round_up: bool = False) -> Times:
    """One time, with `what` naming it in an error."""
    if (
        round_up
        and isinstance(value, pd.Period)
        and isinstance(value.freq, pd.offsets.Hour | pd.offsets.Minute)
    ):
        value = value.end_time  # an hour, like a month, is out only at its end
    try:
        return _read_texts([_as_text(value)], round_up)
    except BadTime as error:
        raise InputError(f"{what}: {error}") from None


def read_times(values: Any, *, round_up: bool = False) -> Times:
    """A column of times of one kind. What is finer than a microsecond rounds down, unless `round_up`."""
    try:
        array = _as_arrow(values)
    except TypeError, pa.ArrowException:
        raise BadTime("this is not a time. Give one flat column or list of times.") from None
    if array.null_count:
        raise BadTime("the time is missing. Give one, or leave the row out.", _first(array.is_null()))
    if len(array) == 0:
        return Times("zoned" if getattr(array.type, "tz", None) else "date", np.empty(0, np.int64))
    if pa.types.is_date(array.type):
        return _in_range(Times("date", np.multiply(_integers(array.cast(pa.date32())), DAY, dtype=np.int64)))
    if pa.types.is_timestamp(array.type):
        return _in_range(_read_timestamps(array, round_up))
    if pa.types.is_dictionary(array.type):  # its dictionary may hold values that no row uses
        encoded = array.indices.dictionary_encode()
        read = partial(read_times, array.dictionary.take(encoded.dictionary))
    else:
        encoded = array.dictionary_encode()
        read = partial(_read_distinct, encoded.dictionary)
    codes = encoded.indices.to_numpy()
    try:
        return read(round_up=round_up).take(codes)
    except BadTime as error:
        raise BadTime(str(error), _first(codes == error.position)) from None


def _as_arrow(values: Any) -> pa.Array:
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if isinstance(values, pa.ExtensionArray):
        values = values.to_pandas()
    if isinstance(values, pa.Array):
        return values
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return _as_arrow(pd.Series(values).astype(dtype.categories.dtype))
    is_coarse = isinstance(dtype, np.dtype) and dtype.name[-3:] in ("[Y]", "[M]", "[W]", "[h]", "[m]")
    if (
        dtype is not None
        and dtype != np.dtype(object)
        and not isinstance(dtype, pd.PeriodDtype)
        and not is_coarse
    ):
        return _as_arrow(_typed(values))
    # Arrow would coerce a mix of dates and timestamps to the first one's type.
    if not isinstance(dtype, pd.PeriodDtype):
        values = np.asarray(values) if isinstance(values, pd.Series) else np.fromiter(values, object)
    codes, distinct = pd.factorize(values)
    # Python takes a repeated hour's times as equal.
    if any(getattr(value, "tzinfo", None) for value in distinct):
        codes, distinct = np.where(codes < 0, -1, np.arange(len(codes))), values
    return pa.array([_as_text(value) for value in distinct], pa.string()).take(
        pa.array(codes, mask=codes < 0)
    )


def _typed(values: Any) -> pa.Array:
    if isinstance(values, pd.Series) and isinstance(values.array, pd.arrays.DatetimeArray) and len(values):
        ticks = values.array.view(np.int64)
        if ticks.min() > pd.NaT.value:  # Arrow's own search for NaT is ten times as slow
            return pa.array(ticks).view(pa.array(values.iloc[:0]).type)
    return pa.array(values, from_pandas=True)


def _as_text(value: Any) -> str:
    if isinstance(value, pd.Period):
        if value.freqstr in ("Y-DEC", "Q-DEC", "M"):
            return str(value)
        last_day = value.asfreq("D", "end")
        return str(last_day) if value.end_time == last_day.end_time and value.freqstr != "h" else str(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def _read_timestamps(array: pa.Array, round_up: bool) -> Times:
    ticks, kind = _integers(array), "zoned" if array.type.tz else "zoneless"
    if array.type.unit == "ns":
        micros = -(-ticks // 1000) if round_up else ticks // 1000
    else:
        scale = {"s": SECOND, "ms": 1000, "us": 1}[array.type.unit]
        micros = ticks if scale == 1 else np.clip(ticks, _EARLIEST // scale - 1, _LATEST // scale) * scale
    return Times(kind, micros, zone=array.type.tz)  # type: ignore[arg-type]


def _read_distinct(texts: pa.Array, *, round_up: bool) -> Times:
    if pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type):
        has_hours = pc.min(pc.binary_length(texts)).as_py() > len("2020-01-01")
        for arrow_type in (TIMESTAMP, pa.timestamp("us")) if has_hours else (pa.date32(),):
            with suppress(pa.ArrowInvalid):
                return replace(read_times(texts.cast(arrow_type)), zone=_offset_of(texts[0].as_py()))
    return _read_texts([_as_text(text) for text in texts.to_pylist()], round_up)


def _offset_of(text: str) -> str | None:
    offset = re.search(r"[T ].*(Z|[-+][0-9]{2}:[0-9]{2})$", text)
    return offset and offset[1].replace("Z", "UTC")


def _read_texts(texts: list[str], round_up: bool) -> Times:
    parsed = []
    for position, text in enumerate(texts):
        try:
            parsed.append(_read_text(text.strip(), round_up))
        except ValueError, OverflowError:
            raise BadTime(
                f"{text[:80]!r} is not a date, a timestamp or a period. "
                "Write it like 2008-11-30, 2008-11-30T08:30-05:00, 2008-11 or 2008Q4.",
                position,
            ) from None
        if parsed[-1][0] != parsed[0][0]:
            raise BadTime(
                f"{text!r} is {_KIND_NAMES[parsed[-1][0]]}, but {texts[0]!r} is {_KIND_NAMES[parsed[0][0]]}. "
                "Give all of a column's times in one way.",
                position,
            )
    kinds, micros, names = zip(*parsed, strict=True)
    return Times(kinds[0], np.array(micros, np.int64), names[0] if len(set(names)) == 1 else None)


@lru_cache(4096)  # the batches of one source share most of their periods
def _read_text(text: str, round_up: bool) -> tuple[Kind, int, str | None]:
    if period := _PERIOD.fullmatch(text):
        year, quarter, month = period.groups()
        last_month = 3 * int(quarter) if quarter else int(month or 12)
        last_day = datetime(int(year), last_month, monthrange(int(year), last_month)[1])
        return "date", _micros(last_day), "Q" if quarter else "M" if month else "Y"
    if _DATE.fullmatch(text):
        return "date", _micros(datetime.fromisoformat(text)), None
    stamp = _STAMP.fullmatch(text)
    if stamp is None:
        raise ValueError(text)
    whole, fraction, zone = stamp[1], stamp[2] or "", (stamp[3] or "").upper().replace("UTC", "Z")
    extra = int(fraction[:6].ljust(6, "0")) + (round_up and bool(fraction[6:].strip("0")))
    moment = datetime.fromisoformat(whole + zone)
    if zone:
        return "zoned", _micros(moment.astimezone(UTC).replace(tzinfo=None)) + extra, None
    return "zoneless", _micros(moment) + extra, None


def _micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)


def _integers(array: pa.Array) -> np.ndarray:
    return array.view(pa.int32() if array.type.bit_width == 32 else pa.int64()).to_numpy()


def _in_range(times: Times) -> Times:
    if times.micros.min() < _EARLIEST or times.micros.max() >= _LATEST:
        outside = _first((times.micros < _EARLIEST) | (times.micros >= _LATEST))
        raise BadTime("the time lies outside the years 1 to 9999. Check its unit.", outside)
    return times


def _first(mask: Any) -> int:
    return int(np.argmax(np.asarray(mask)))
