"""A reader's batch with its clocks read and its columns at our types."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from asknown._ingest.options import Options
from asknown._model.batch import BASIS, Batch, Snapshot
from asknown._storage.columns import TEXT_TYPES, Column, is_text, plain, whole
from asknown._storage.layout import ARROW_TYPES, FIRST, LAST, PRESENT, TEXT_KEY
from asknown._time.parse import read_time, read_times
from asknown._time.times import TIMESTAMP, BadTime, Times
from asknown.errors import InputError

ROW, ORIGIN = "_row", "_origin"
_RESERVED = {"superseded_at", "decided_at", PRESENT, FIRST, LAST, ROW, ORIGIN}
_OURS = {"observed_at", "released_at", BASIS}
_FLOAT_DIGITS = 15  # a float keeps any decimal of this many digits
_TYPE_NAMES = {arrow_type: name for name, arrow_type in ARROW_TYPES.items()}


class Received:
    def __init__(self, batch: Batch, options: Options, *, events: bool, usual: Snapshot | None) -> None:
        self.batch, self.table = batch, batch.table
        self.snapshot = _snapshot(batch, options, usual)
        self.assumptions = list(batch.assumptions)
        _check_names(batch)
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

    def key(self, name: str) -> Column:
        """As integers or dictionary-encoded text."""
        if name not in self.names:
            raise InputError(
                f"{self.batch.origin} has no key column {name!r}; it has {self.names[:12]}. "
                "Check keys=, or map a column to it with rename=."
            )
        column = as_key(self.table[name], f"{self.batch.origin}: key {name!r}")
        if column.null_count:
            row = pc.index(column.is_null(), True).as_py()
            raise InputError(f"{self.locate(row)}: key {name!r} is missing. Every row must name its entity.")
        return column

    def value(self, name: str) -> tuple[Column, str | None]:
        """The column and the name of its type. One that holds only nulls fits any type."""
        column = plain(self.table[name])
        kind = column.type
        if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            column = (
                self._from_decimals(column, name) if pa.types.is_decimal(kind) else column.cast(pa.float64())
            )
            if pc.any(is_nan := pc.is_nan(column)).as_py():
                column = pc.if_else(is_nan, None, column)
        elif (target := _stored_type(kind)) is None:
            hint = " Give it a zone, or make it a date." if pa.types.is_timestamp(kind) else ""
            if not pa.types.is_timestamp(kind) or (column := _midnights(column)) is None:
                raise InputError(
                    f"{self.batch.origin}: column {name!r} holds {kind}. A value is a number, a boolean, "
                    f"text, a date or a timestamp with a zone.{hint or ' Convert it, or leave it out.'}"
                )
        else:
            column = self.cast(column, target, name)
        return column, _TYPE_NAMES.get(column.type)

    def cast(self, column: Column, target: pa.DataType, name: str) -> Column:
        if column.null_count == len(column):
            return pa.nulls(len(column), target)
        try:
            return column.cast(target, safe=target != TIMESTAMP)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{self.batch.origin}: column {name!r} would lose digits as {_TYPE_NAMES[target]} ({error}). "
                "Store it as text, in a column of its own."
            ) from None

    def _from_decimals(self, column: Column, name: str) -> Column:
        """A decimal goes by way of its digits, which gives the nearest float. That must print as it does."""
        floats = column.cast(pa.string()).cast(pa.float64())
        if column.type.precision > _FLOAT_DIGITS:
            digits = pc.utf8_trim(pc.replace_substring(column.cast(pa.string()), ".", ""), "-0")
            for row in pc.indices_nonzero(pc.greater(pc.binary_length(digits), _FLOAT_DIGITS)).to_pylist():
                if Decimal(repr(floats[row].as_py())) != (exact := column[row].as_py()):
                    raise InputError(
                        f"{self.locate(row)}: column {name!r} would lose digits as float ({exact}). Convert "
                        "it to text or integers to keep them, or to floats if they do not matter."
                    )
        return floats

    def _observed(self, events: bool) -> tuple[Times | None, Column | None]:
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

    def _released(self, options: Options) -> tuple[Times | None, bool]:
        """The release times, and whether one stands for the whole batch."""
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
            raise InputError(
                f"{batch.origin} does not say when its values were published, so they could leak. "
                + (f"{batch.why_undated} " if batch.why_undated else "")
                + "Give it a released_at column (rename= can map one), released_at= for the whole batch, "
                "or delay= for data that is never revised."
            )
        return read_time(given, "released_at", round_up=True), True


def locate(batch: Batch, row: int) -> str:
    place = batch.locate(row) if batch.locate else f"row {row + 1}"
    return place if batch.origin in place else f"{batch.origin}, {place}"


def as_key(column: Column, what: str) -> Column:
    kind = column.type
    if pa.types.is_dictionary(kind) and is_text(column) and not whole(column).dictionary.null_count:
        return column.cast(TEXT_KEY)
    column = plain(column)
    kind = column.type
    if pa.types.is_timestamp(kind) and not kind.tz and (dates := _midnights(column)) is not None:
        column, kind = dates, dates.type
    if kind in TEXT_TYPES or pa.types.is_date(kind) or pa.types.is_null(kind):
        return column.cast(pa.string()).dictionary_encode()
    try:
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return column.cast(pa.int64())
    except pa.ArrowInvalid:
        pass
    raise InputError(f"{what} holds {kind}. A key is text, a date or a whole number of 64 bits; convert it.")


def _snapshot(batch: Batch, options: Options, usual: Snapshot | None) -> Snapshot:
    """The user's word comes first, then the layout's, and then what is `usual` for the dataset."""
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


def _check_names(batch: Batch) -> None:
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


def _stored_type(kind: pa.DataType) -> pa.DataType | None:
    if pa.types.is_integer(kind):
        return pa.int64()
    if kind in TEXT_TYPES:
        return pa.string()
    if pa.types.is_date(kind):
        return pa.date32()
    if pa.types.is_timestamp(kind) and kind.tz:
        return TIMESTAMP
    return kind if kind in (pa.bool_(), pa.null()) else None


def _midnights(timestamps: Column) -> Column | None:
    dates = timestamps.cast(pa.date32())
    return dates if pc.all(pc.equal(dates.cast(timestamps.type), timestamps), min_count=0).as_py() else None
