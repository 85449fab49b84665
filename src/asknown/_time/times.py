"""Times as they were given, before any dataset's rules say what they mean."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from asknown._time.duration import DAY
from asknown.errors import InputError

Array = NDArray[Any]
Kind = Literal["date", "zoned", "zoneless"]

TIMESTAMP = pa.timestamp("us", "UTC")
_CHUNK = 2**14


class BadTime(InputError):
    """One value of a column, found at `position`, so that the caller can name its row."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


@dataclass(frozen=True, eq=False)
class Times:
    kind: Kind
    micros: Array
    """Since 1970: a date's midnight, a zoned time in UTC, a zoneless one as it reads."""
    named: str | None = None
    """The frequency, if these were all names of periods. Each then stands as its last day."""
    zone: str | None = None
    """In which zoned times were given, if they share one."""

    def __len__(self) -> int:
        return len(self.micros)

    @classmethod
    def of_days(cls, days: Array) -> Times:
        times = cls("date", np.multiply(days, DAY, dtype=np.int64))
        vars(times)["days"] = days
        return times

    @cached_property
    def days(self) -> Array:
        """Since 1970."""
        return np.floor_divide(self.micros, DAY, out=np.empty(len(self), np.int32), casting="unsafe")

    def take(self, index: Array | slice | list[int]) -> Times:
        return replace(self, micros=self.micros[index])

    def midnights_as_dates(self) -> Times:
        """pandas has no date type, so zoneless timestamps that are all midnight stand for dates."""
        if self.kind != "zoneless":
            return self
        days = np.empty(len(self), np.int32)
        for start in range(0, len(days), _CHUNK):
            micros = self.micros[start : start + _CHUNK]
            days[start : start + _CHUNK] = whole = micros // DAY
            if (whole * DAY != micros).any():
                return self
        dates = replace(self, kind="date")
        vars(dates)["days"] = days
        return dates

    def text(self, position: int = 0) -> str:
        moment = np.datetime64(int(self.micros[position]), "us")
        if self.kind == "date":
            return str(moment.astype("M8[D]"))
        return str(moment).removesuffix(".000000") + ("Z" if self.kind == "zoned" else "")

    def to_arrow(self) -> pa.Array:
        if self.kind == "date":
            return pa.array(self.days, pa.date32())
        return pa.array(self.micros, TIMESTAMP if self.kind == "zoned" else pa.timestamp("us"))
