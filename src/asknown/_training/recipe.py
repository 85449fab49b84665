"""A training set described in a file."""

import os
from datetime import date
from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator, Field

from asknown._model.expr import Expr
from asknown._model.grammar import parse
from asknown._model.spec import Model
from asknown._time.calendar import Calendar
from asknown._time.duration import DAY
from asknown._time.frequency import CALENDAR, frequency_name
from asknown._time.parse import read_time
from asknown._time.times import Times
from asknown._toml import read_toml
from asknown.errors import InputError

Time = Annotated[str, BeforeValidator(lambda time: time.isoformat() if isinstance(time, date) else time)]


class DecisionRule(Model):
    """A file of decisions, a list of times, or the last day of every period in a range."""

    file: str | None = None
    """A table with `decided_at` and the entity keys, relative to the recipe."""
    times: list[Time] | Literal["releases", "events"] | None = None
    """A list, or with `entities` a decision at each of that dataset's releases or events."""
    start: Time | None = None
    end: Time | None = None
    every: str | None = None
    """Y, Q, M, a week such as W-SAT, or D."""
    entities: str | None = None
    """A dataset: each time is paired with its entities that were known by then."""
    max_age: str | None = None
    where: str | None = None
    """A boolean feature, as it is written in Python. Only the entities for which it is true are kept."""

    def listed(self) -> Any:
        """The times, or None where a file holds the decisions."""
        ranged = [part is not None for part in (self.start, self.end, self.every)]
        ways = (self.file is not None) + (self.times is not None) + any(ranged)
        if ways != 1 or any(ranged) != all(ranged):
            raise InputError("[decisions] takes one of: file; times; or start, end and every.")
        needs_entities = self.max_age or self.where or isinstance(self.times, str)
        if (self.file is not None and self.entities is not None) or (needs_entities and not self.entities):
            raise InputError(
                "In [decisions], entities goes with times or a range, and max_age with entities. "
                'So do where, times = "releases" and times = "events".'
            )
        return self._period_ends() if self.every else self.times

    def _period_ends(self) -> pa.Array:
        if (unit := frequency_name(self.every)) not in CALENDAR or unit == "h":
            raise InputError(
                f"every = {self.every!r} is not made of days. Use Y, Q, M, W-SAT or D, or give times."
            )
        calendar = Calendar(unit)
        first, last = (read_time(time, "[decisions]").micros for time in (self.start, self.end))
        if first > last:
            raise InputError(f"In [decisions], start = {self.start} lies after end = {self.end}. Swap them.")
        periods = np.arange(calendar.period_at(first)[0], calendar.period_at(last + DAY)[0])
        return Times("date", calendar.end(periods) - DAY).to_arrow()


class Recipe(Model):
    """A training.toml."""

    store: str
    """Relative to the recipe."""
    tag: str | None = None
    as_of: Time | None = None
    decisions: DecisionRule | None = None
    features: dict[str, str] = Field(default_factory=dict)
    """Expressions as they are written in Python."""
    labels: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.checked(read_toml(path), os.fspath(path))


def parsed(texts: dict[str, str]) -> dict[str, Expr]:
    return {name: parse(text) for name, text in texts.items()}
