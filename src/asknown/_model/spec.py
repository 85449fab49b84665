"""What a dataset is: fixed at creation, and kept with the data."""

from collections.abc import Iterable, Mapping
from datetime import time
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from asknown._model.arguments import zone_name
from asknown._time.calendar import Calendar
from asknown._time.clock import Clock
from asknown._time.duration import duration
from asknown._time.frequency import CALENDAR, FREQUENCIES, frequency_name
from asknown._time.parse import read_time
from asknown.errors import InputError

Dating = Literal["day", "instant"]


class Model(BaseModel):
    # Not defer_build: a thread could then validate with a model that another has only half built.
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @classmethod
    def checked(cls, values: Any, what: str) -> Self:
        """Validates a user's values, and reports the faults as one message."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{what}: {' '.join(map(_message, error.errors()))}") from None

    @classmethod
    def field_faults(cls, values: Any) -> list[str]:
        """Says what is wrong with each of these fields by itself, while the others are still unknown."""
        try:
            cls.model_validate(values)
        except ValidationError as error:
            return [
                _message(fault) for fault in error.errors() if fault["loc"] and fault["type"] != "missing"
            ]
        return []


def _message(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    return f"{'.'.join(map(str, fault['loc']))} = {fault['input']!r:.80}: {fault['msg']}."


def column_names(given: Any) -> tuple[Any, ...]:
    """An option that takes one name, several or none, as a tuple."""
    if given is None:
        return ()
    return (given,) if isinstance(given, str) or not isinstance(given, Iterable) else tuple(given)


_clock, _calendar = cache(Clock), cache(Calendar)


class Spec(Model):
    """A dataset's entities, periods and release clock."""

    keys: tuple[str, ...] = ()
    frequency: Annotated[str, Field(json_schema_extra={"enum": list(FREQUENCIES)})]
    dated_by: Dating
    timezone: str | None = None
    release_time: time | None = None
    """The wall time from which a day's release is out."""
    observed_by: Dating | None = "day"
    """Whether `observed_at` is a date or a timestamp. Null where each entity has one record."""
    inferred_from: Literal["first_day", "last_day", "last_month", "names"] | None = None
    """How the first batch dated its periods, if the frequency was inferred. Later ones must agree."""
    event_id: str | tuple[str, ...] | None = None
    """The column, or the columns, that tell an entity's events apart."""
    since: str | None = None
    """When an event log begins."""
    reported_within: str | None = None
    """How long an event can take to reach the log."""

    @field_validator("frequency", mode="before")
    @classmethod
    def _name_frequency(cls, value: object) -> str:
        return frequency_name(value)

    @field_validator("event_id")
    @classmethod
    def _spell_event_id(cls, value: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        if isinstance(value, tuple) and len(value) < 2:
            return value[0] if value else None
        return value

    @field_validator("timezone", mode="before")
    @classmethod
    def _name_zone(cls, value: object) -> str | None:
        return None if value is None else zone_name(value)

    @field_validator("since", mode="before")
    @classmethod
    def _spell_since(cls, value: object) -> str | None:
        if value is None:
            return None
        since = read_time(value, "since").midnights_as_dates()
        if since.named:
            raise InputError(f"since {value!r} is a period. Give the day on which the log begins.")
        return since.text()

    @field_validator("reported_within", mode="before")
    @classmethod
    def _spell_delay(cls, value: Any) -> str | None:
        return None if value is None else duration(value, "reported_within").text

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (at := self.release_time) and (self.dated_by != "day" or self.timezone is None or at.tzinfo):
            raise InputError(
                f"release_time {at} is a wall time for a dataset dated by day. "
                "Give it without an offset, together with timezone=."
            )
        given = [option is not None for option in (self.event_id, self.since, self.reported_within)]
        if self.is_events and not all(given):
            raise InputError(
                "an event log needs event_id=, and since= and reported_within=, which say where it is "
                "complete. Without them a missing event could not be told from none."
            )
        if any(given) and not self.is_events:
            raise InputError("event_id=, since= and reported_within= go with frequency='events'.")
        if len(set(names := [*self.keys, *self.event_ids])) < len(names):
            raise InputError(f"the keys and the event id, {names}, repeat a column. Name each once.")
        return self

    @property
    def is_calendar(self) -> bool:
        return self.frequency in CALENDAR

    @property
    def is_events(self) -> bool:
        return self.frequency == "events"

    @property
    def event_ids(self) -> tuple[str, ...]:
        """The columns of the event id. A dataset that is no event log has none."""
        return column_names(self.event_id)

    @property
    def cell(self) -> tuple[str, ...]:
        """The columns that name what a release states."""
        if self.event_ids:
            return (*self.keys, *self.event_ids)
        return (*self.keys, "observed_at") if self.observed_by else self.keys

    @property
    def begins(self) -> int:
        """Where `since` lies on an event log's calendar."""
        return int(self.calendar.beginning(read_time(self.since, "since"))[0])

    @property
    def clock(self) -> Clock:
        return _clock(self.dated_by == "day", self.timezone, self.release_time)

    @property
    def calendar(self) -> Calendar:
        observations = "instant" if self.observed_by == "instant" else "D"
        return _calendar(self.frequency if self.is_calendar else observations, self.timezone)
