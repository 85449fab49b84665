"""A reader's batch with its clocks read and its columns at our types."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from asknown._ingest.conversion import as_key
from asknown._ingest.options import IngestOptions
from asknown._model.batch import BASIS, Batch, Snapshot, locate
from asknown._storage.columns import ArrowColumn
from asknown._storage.layout import FIRST, LAST, PRESENT
from asknown._time.parse import read_time, read_times
from asknown._time.times import BadTime, Times
from asknown._wording import listing
from asknown.errors import InputError

ROW, ORIGIN = "_row", "_origin"
_RESERVED = {"superseded_at", "decided_at", PRESENT, FIRST, LAST, ROW, ORIGIN}
_OURS = {"observed_at", "released_at", BASIS}


class Received:
    """A batch with its clocks parsed, and with its release times settled from the columns and the options."""

    def __init__(self, batch: Batch, options: IngestOptions, *, events: bool, usual: Snapshot | None) -> None:
        self.batch, self.table = batch, batch.table
        self.snapshot = _snapshot(batch, options, usual)
        self.assumptions = list(batch.assumptions)
        check_names(batch)
        self.names = [name for name in self.table.column_names if name not in _OURS]
        self.observed, self.cancelled = self._observed(events)
        self._is_dated_by_user = False
        self.released, self.once = self._released(options)
        self.releases = [read_time(time, batch.origin, round_up=True) for time in batch.releases]

    def __len__(self) -> int:
        return len(self.table)

    @property
    def stated_releases(self) -> list[Times]:
        """The release times that were given outright, and rest on no assumption."""
        if self.assumptions and not self._is_dated_by_user:
            return []
        return [*self.releases, *([] if self.released is None else [self.released])]

    def locate(self, row: int) -> str:
        return locate(self.batch, row)

    @contextmanager
    def naming(self, column: str) -> Iterator[None]:
        """Says where a bad time was found."""
        try:
            yield
        except BadTime as error:
            from_argument = (column == "released_at" and self.once) or not len(self)
            place = self.batch.origin if from_argument else self.locate(error.position)
            raise InputError(f"{place}, {column}: {error}") from None

    def key(self, name: str) -> ArrowColumn:
        """Gives a key column as integers or dictionary-encoded text."""
        if name not in self.names:
            raise InputError(missing_key(self.batch, name))
        column = as_key(self.table[name], f"{self.batch.origin}: key {name!r}")
        if column.null_count:
            row = pc.index(column.is_null(), True).as_py()
            raise InputError(f"{self.locate(row)}: key {name!r} is missing. Every row must name its entity.")
        return column

    def _observed(self, events: bool) -> tuple[Times | None, ArrowColumn | None]:
        """Gives the periods, and in an event log a mask of the rows that cancel an event by having no time."""
        if "observed_at" not in self.table.column_names:
            return None, None
        column, cancelled = self.table["observed_at"], None
        if events and column.null_count:
            cancelled = column.is_null()
            some = column.drop_null()
            column = (
                column.fill_null(some[0]) if len(some) else pa.repeat(pa.scalar(0, pa.date32()), len(self))
            )
        with self.naming("observed_at"):
            return read_times(column), cancelled

    def _released(self, options: IngestOptions) -> tuple[Times | None, bool]:
        """Gives the release times, and whether they are one time for the whole batch.

        Under `delay=` there are none yet, since they follow from the dataset's periods.
        """
        batch, self.once = self.batch, False
        if "released_at" in self.table.column_names and (len(self) or options.released_at is None):
            if options.released_at is not None or options.delay is not None:
                raise InputError(
                    f"{batch.origin} has release times of its own. Leave out released_at= and delay=."
                )
            with self.naming("released_at"):
                return read_times(self.table["released_at"], round_up=True), False
        if options.delay is not None:
            if self.cancelled is not None:
                raise InputError(
                    f"{self.locate(pc.index(self.cancelled, True).as_py())}: observed_at is missing, so delay= "
                    "has nothing to count from. Give the event its time, or load a cancellation with released_at=."
                )
            if self.snapshot:
                raise InputError(
                    f"{batch.origin} is a snapshot, which comes out at one time, but delay= dates each period "
                    "on its own. Use released_at=."
                )
            self.assumptions.append(
                f"Each period is taken to be released {options.delay.text} after it ends."
            )
            return None, False
        given = _for_file(options.released_at, batch)
        self._is_dated_by_user = given is not None
        if given is None and batch.released_at is not None:
            given = batch.released_at
            self.assumptions += filter(None, [batch.release_assumption])
        if given is None:
            raise InputError(undated(batch))
        return read_time(given, "released_at", round_up=True), True


def no_periods(batch: Batch, guess: str | None = None) -> str:
    mapping = guess or "If one holds the period, map it with rename={'COLUMN': 'observed_at'}."
    return (
        f"{batch.origin} has no observed_at column; it has {listing(batch.table.column_names)}. {mapping} "
        "For one record an entity, with no period, use frequency='records'."
    )


def undated(batch: Batch, guess: str | None = None) -> str:
    column = f"{guess} Otherwise give" if guess else "Give it a released_at column (rename= can map one),"
    return (
        f"{batch.origin} does not say when its values were published, so they could leak. "
        + (f"{batch.why_undated} " if batch.why_undated else "")
        + f"{column} released_at= for the whole batch, or a delay for data that is never revised, "
        "as in delay='1d'."
    )


def missing_key(batch: Batch, name: str) -> str:
    close = get_close_matches(name, batch.table.column_names, 1)
    return (
        f"{batch.origin} has no key column {name!r}; it has {listing(batch.table.column_names)}. Check keys=, "
        + (
            f"or map a column to it, as in rename={{{close[0]!r}: {name!r}}}."
            if close
            else "or map a column to it with rename=."
        )
    )


def _snapshot(batch: Batch, options: IngestOptions, usual: Snapshot | None) -> Snapshot:
    """Decides what the batch restates: by the user's option, else the file's layout, else the dataset's default."""
    if options.snapshot is not None:
        # A publisher's snapshot stays one under snapshot=False, which only sets the usual aside.
        return options.snapshot or batch.snapshot or False
    if batch.snapshot is not None or batch.archive or options.delay is not None:
        return batch.snapshot or False
    return usual or False


def _for_file(released_at: Any, batch: Batch) -> Any:
    if callable(released_at):
        return released_at(Path(batch.origin))
    if not isinstance(released_at, Mapping):
        return released_at
    by_path = {Path(name): time for name, time in released_at.items()}
    time = by_path.get(Path(batch.origin), by_path.get(Path(Path(batch.origin).name)))
    if time is None and batch.released_at is None:
        raise InputError(f"released_at= has no time for {Path(batch.origin).name!r}. Add that file's name.")
    return time


def check_names(batch: Batch) -> None:
    seen: dict[str, str] = {}
    for name in batch.table.column_names:
        if name.lower() in seen:
            raise InputError(
                f"{batch.origin} has columns {seen[name.lower()]!r} and {name!r}, which SQL would take "
                "for one. Rename or drop one."
            )
        is_ours = name.lower() in _RESERVED or (name == BASIS and batch.table[name].type != pa.int8())
        if not name.strip() or "\0" in name or is_ours:
            raise InputError(
                f"{batch.origin} has a column named {name!r}, which is blank or is a name that asknown "
                "uses itself. Rename or drop it."
            )
        seen[name.lower()] = name
