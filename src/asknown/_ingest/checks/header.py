"""A first look at a source, before the rest is loaded. It reports everything that the call lacks at once."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from asknown._ingest import guesses
from asknown._ingest.conversion import as_key, as_value
from asknown._ingest.faults import Faults
from asknown._ingest.inference import infer_frequency
from asknown._ingest.options import IngestOptions
from asknown._ingest.received import check_names, missing_key, no_periods, undated
from asknown._model.batch import BASIS, Batch
from asknown._model.spec import column_names
from asknown._time.frequency import CALENDAR, frequency_name
from asknown._time.times import Times
from asknown.errors import InputError

_SAMPLE_ROWS = 1000


def check(batch: Batch, options: IngestOptions, spec: Mapping[str, Any]) -> None:
    """`spec` has the fields that are known so far: a stored dataset's, or the user's and the reader's."""
    if not len(batch.table):
        return
    check_names(batch)
    look = _Look(batch, options, spec)
    if faults := look.faults():
        faults += look.doubts()
        faults.refuse()


class _Look:
    def __init__(self, batch: Batch, options: IngestOptions, spec: Mapping[str, Any]) -> None:
        self.batch, self.table, self.options, self.spec = batch, batch.table, options, spec
        self.names = batch.table.column_names
        self.keys, self.ids = column_names(spec.get("keys")), column_names(spec.get("event_id"))
        self.frequency = spec.get("frequency") and frequency_name(spec["frequency"])
        has_no_periods = self.frequency == "records" and not spec.get("observed_by")
        self.lacks_periods = "observed_at" not in self.names and not has_no_periods
        self.lacks_releases = "released_at" not in self.names and all(
            given is None for given in (options.released_at, options.delay, batch.released_at)
        )

    @cached_property
    def likely(self) -> dict[str, str]:
        """The source's likely column for each clock that is lacking."""
        lacks = {"observed_at": self.lacks_periods, "released_at": self.lacks_releases}
        found = guesses.clocks(self.table, (*self.keys, *self.ids)) if any(lacks.values()) else {}
        return {ours: name for ours, name in found.items() if lacks[ours]}

    @cached_property
    def clocks(self) -> dict[str, str]:
        """The column that is each clock, or likely to become it."""
        return {name: name for name in ("observed_at", "released_at") if name in self.names} | self.likely

    @cached_property
    def values(self) -> list[str]:
        others = {*self.keys, *self.ids, *self.clocks.values(), BASIS}
        return [name for name in self.names if name not in others]

    @cached_property
    def periods(self) -> Times | None:
        return (
            guesses.times_in(self.table, self.clocks["observed_at"]) if "observed_at" in self.clocks else None
        )

    def faults(self) -> Faults:
        """What is certain to stop the ingest."""
        faults, batch = Faults(), self.batch
        if self.lacks_periods:
            faults.append(no_periods(batch, self._renaming("observed_at")))
        if self.lacks_releases:
            faults.append(undated(batch, self._renaming("released_at")))
        if self.frequency == "events" or self.ids:
            faults += self._event_options()
        sample = self.table[:_SAMPLE_ROWS]
        for name in (*self.keys, *self.ids):
            with faults.noting():
                if name not in self.names:
                    raise InputError(missing_key(batch, name))
                as_key(sample[name], f"{batch.origin}: key {name!r}")
        for name in self.values:
            with faults.noting():
                as_value(sample[name], name, batch, self.spec.get("timezone"))
        return faults

    def doubts(self) -> Iterator[str]:
        """What the next try would meet. The rest of the source may yet settle it, so it stops nothing alone."""
        zone = self.spec.get("timezone")
        for ours, name in self.clocks.items():
            times = guesses.times_in(self.table, name, _SAMPLE_ROWS)
            is_instant = ours == "released_at" or self.frequency == "h" or self.frequency not in CALENDAR
            if times and times.kind == "zoneless" and is_instant and not zone:
                yield (
                    f"Column {name!r} has times of day with no zone, such as {times.text()}. Say where they "
                    "were read off the clock, as in timezone='UTC'."
                )
                zone = "UTC"
        if not self.frequency and not self.ids and self.periods:
            try:
                infer_frequency([self.periods], zone)
            except InputError as error:
                yield str(error)
                if self.periods.kind != "date":
                    yield from self._event_options()
        if self.ids and {*self.keys, *self.ids} <= {*self.names}:
            if not guesses.are_unique(self.table, self._known) and (more := self._better_id()):
                yield f"The event id is not unique. If each row is an event, pass event_id={more}."

    def _renaming(self, ours: str) -> str | None:
        """Each fault gives the whole `rename=`, so that following any one of them is enough."""
        if ours not in self.likely:
            return None
        theirs = {new: old for old, new in self.options.rename.items()}
        rename = {**self.options.rename, **{theirs.get(name, name): new for new, name in self.likely.items()}}
        return f"If that is its column {self.likely[ours]!r}, pass rename={rename}."

    @cached_property
    def _known(self) -> list[str]:
        """The columns that are known to tell the rows of an event log apart."""
        release = [self.clocks["released_at"]] if "released_at" in self.clocks else []
        return [name for name in (*self.keys, *self.ids, *release) if name in self.names]

    def _better_id(self) -> list[str] | None:
        more = guesses.identifying(self.table, self._known, self.values)
        return more and [*self.ids, *more]

    def _event_options(self) -> Iterator[str]:
        if self.ids and self.frequency != "events":
            yield "event_id= goes with an event log. Pass frequency='events'."
        if not self.ids:
            found = self._better_id()
            yield "An event log needs event_id=, the columns that tell an entity's events apart" + (
                f", as in event_id={found}." if found else "."
            )
        if self.spec.get("since") is None:
            day = self.periods and self.periods.text(int(np.argmin(self.periods.micros)))[:10]
            yield (
                "An event log needs since=, from when it is complete, or a missing event could not be told from none."
                + (f" If that is the day of the first event here, pass since={day!r}." if day else "")
            )
        if self.spec.get("reported_within") is None:
            yield (
                "An event log needs reported_within=, the longest that an event takes to reach it, as in "
                "reported_within='1d'. Labels wait that long before they say that nothing happened."
            )
