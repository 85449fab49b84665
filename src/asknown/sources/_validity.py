"""Rows with a range of validity. An end is never a value: it withdraws the row, unless another takes over."""

import datetime as dt
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import BASIS, IMPLIED, STATED, Batch, locate
from asknown._storage.arrays import starts, successors
from asknown._storage.budget import together
from asknown._storage.columns import is_text
from asknown._storage.sorting import sort_order
from asknown._time.duration import DAY, HOUR, SECOND
from asknown._time.parse import read_times
from asknown._time.times import Array, BadTime, Kind, Times
from asknown.errors import InputError
from asknown.sources._dates import clock
from asknown.sources._groups import codes, compact
from asknown.sources._numbers import without_missing
from asknown.sources._sheet import Cells, Sheet, text_bytes

OPEN = np.iinfo(np.int64).max
_NO_END = r"(?i)^9999|^\d\d?[-/. ]\w+[-/. ]9999|^infinity$"
# Whatever matches that pattern holds one of these, which are much faster to look for.
_SIGNS_OF_NO_END = (b"9999", b"y", b"Y")
_FIRST_ZONE_LEAD = 14 * HOUR
_TICKS = (1, 1000, 3000, SECOND)  # SQL Server's datetime steps by 3 ms


@dataclass(frozen=True)
class Validity:
    """When each row begins to hold, and when it no longer does, in microseconds."""

    kind: Kind
    starts: Array
    ends: Array

    @classmethod
    def read(cls, sheet: Sheet, start: str, end: str) -> Validity:
        ends = np.full(len(sheet.table), OPEN)
        first, (closed, last) = together(len(ends), partial(_times, sheet, start), partial(_ends, sheet, end))
        if last is None:
            return cls(first.kind, first.micros, ends)
        # Where rows start with a day, 23:59:59 is a way to write the midnight that follows.
        if last.kind == "zoneless" and first.midnights_as_dates().kind == "date":
            midnight = -(-last.micros // DAY) * DAY
            last = replace(last, micros=np.where(midnight - last.micros <= SECOND, midnight, last.micros))
        if first.kind != last.kind and {t.midnights_as_dates().kind for t in (first, last)} != {"date"}:
            raise sheet.refuse(
                f"{start} holds times such as {first.text()} and {end} such as {last.text()}, "
                "which cannot be compared. Make both dates, or both timestamps, with a zone or without."
            )
        ends[closed] = last.micros
        if (backwards := ends < first.micros).any():
            raise sheet.bad_cell(end, int(backwards.argmax()), f"lies before its {start}. Correct either.")
        return cls(first.kind, first.micros, ends)

    @cached_property
    def is_by_day(self) -> bool:
        """Whether every time is a date, or a midnight that stands for one."""
        times = (self.starts, self.ends[self.ends != OPEN])
        return all(Times(self.kind, each).midnights_as_dates().kind == "date" for each in times)

    @property
    def lead(self) -> int:
        """How long before its value as UTC a time may have come, if its zone is unknown."""
        return 0 if self.kind == "zoned" else _FIRST_ZONE_LEAD

    def through_last_days(self) -> Validity:
        """Takes an end that is a date as the last day on which its row held."""
        return replace(self, ends=self.ends + DAY * (self.is_by_day & (self.ends != OPEN)))

    def later(self, days: int) -> Validity:
        return Validity(self.kind, self.starts + days * DAY, self.ends + days * DAY * (self.ends != OPEN))

    def take(self, rows: Array) -> Validity:
        return Validity(self.kind, self.starts[rows], self.ends[rows])

    def column(self, micros: Array) -> pa.Array:
        return Times(self.kind, micros).to_arrow()


@dataclass(frozen=True)
class Part:
    """What is kept of a batch until all have been seen: not its values."""

    batch: Batch
    """Its table has only the columns that name a cell."""
    values: Sequence[str]
    validity: Validity

    def take(self, rows: Array) -> Part:
        place = replace(self.batch, table=pa.table({}))
        batch = replace(place, table=self.batch.table.take(rows), locate=lambda at: locate(place, rows[at]))
        return Part(batch, self.values, self.validity.take(rows))

    def withdrawn(self) -> Batch:
        """Each row's withdrawal at its end."""
        table, ends = self.batch.table, self.validity.ends
        columns = {name: table[name] for name in table.column_names}
        columns |= {name: pa.nulls(len(ends)) for name in self.values}
        return replace(self.batch, table=pa.table(columns | stamped(self.validity.column(ends), IMPLIED)))


class Successions:
    """The rows of all parts in order of cell and start, each beside the row that follows it."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = parts
        self._edges = np.cumsum([0, *(len(part.validity.starts) for part in parts)])
        begins = np.concatenate([part.validity.starts for part in parts])
        cell = codes([part.batch.table for part in parts])
        self.order = sort_order([*cell, compact(begins)], len(begins))
        self.starts = begins[self.order]
        self.ends = np.concatenate([part.validity.ends for part in parts])[self.order]
        opens = starts((column[self.order] for column in cell), len(begins))
        if len(parts) > 1:
            opens = self._without_copies(opens)
        self.next_starts = successors(self.starts, opens, OPEN)

    def _without_copies(self, opens: Array) -> Array:
        """Two exports of one table repeat its rows, and the newer may know an end that the older does not."""
        origins = np.unique([part.batch.origin for part in self.parts], return_inverse=True)[1]
        origin = np.repeat(origins.astype(np.int32), np.diff(self._edges))[self.order]
        distinct = opens | starts([self.starts], len(opens)) | ~starts([origin], len(opens))
        if distinct.all():
            return opens
        by_end = np.lexsort((self.ends, np.cumsum(distinct)))[distinct]
        self.order, self.starts, self.ends = self.order[by_end], self.starts[by_end], self.ends[by_end]
        return opens[distinct]

    def locate(self, position: int) -> str:
        row = self.order[position]
        part = int(np.searchsorted(self._edges, row, "right")) - 1
        return locate(self.parts[part].batch, int(row - self._edges[part]))

    def withdrawals(self) -> Iterator[Batch]:
        """Some tools end a row a tick before its successor starts, and that is no gap."""
        is_tick = np.isin(self.next_starts - self.ends, _TICKS)
        ended = np.sort(self.order[(self.next_starts > self.ends) & ~is_tick])
        now = time.time_ns() // 1000
        for part, first, last in zip(self.parts, self._edges, self._edges[1:], strict=False):
            rows = ended[slice(*np.searchsorted(ended, [first, last]))] - first
            # An end that is still to come may yet be moved, so it waits for a later load.
            due = part.validity.ends[rows] - part.validity.lead
            if len(rows):
                waiting = due[due > now]
                yield replace(
                    part.take(rows[due <= now]).withdrawn(),
                    stale_at=int(waiting.min()) if len(waiting) else None,
                )


def stamped(releases: Cells, basis: int = STATED) -> dict[str, Cells]:
    """A withdrawal that is only implied gives way to a row that starts at the same time, in any load."""
    return {"released_at": releases, BASIS: pa.array(np.full(len(releases), basis, np.int8))}


def _times(sheet: Sheet, column: str) -> Times:
    if "date_format" not in sheet.options:
        with suppress(BadTime):  # times that are in ISO form already need no respelling, which is slow
            return read_times(sheet.table[column], round_up=True)
    try:
        return read_times(clock(sheet, column), round_up=True)
    except BadTime as error:
        raise InputError(f"{sheet.origin}, {sheet.where(error.position)}, column {column}: {error}") from None


def _ends(sheet: Sheet, column: str) -> tuple[Array, Times | None]:
    """Which rows have an end, and those ends if there are any."""
    if not (closed := _is_closed(sheet, column)).any():
        return closed, None
    return closed, _times(replace(sheet, table=sheet.table.select([column])).keep(closed), column)


def _is_closed(sheet: Sheet, column: str) -> Array:
    """The year 9999 stands for no end, and is often spelt unlike the other times of its column."""
    cells = sheet.table[column]
    if is_text(cells):
        cells = without_missing(sheet, column)
        texts = (part.tobytes() for part in text_bytes(cells))
        may_be_open = any(sign in text for text in texts for sign in _SIGNS_OF_NO_END)
        closed = pc.invert(pc.match_substring_regex(cells, _NO_END)) if may_be_open else cells.is_valid()
    elif pa.types.is_temporal(cells.type) and getattr(cells.type, "unit", None) != "ns":
        # PostgreSQL's infinity overflows on its way here, and so lies before the year 1.
        first, last = (pa.scalar(dt.datetime(year, 1, 1), cells.type) for year in (1, 9999))
        closed = pc.and_(pc.greater_equal(cells, first), pc.less(cells, last))
    else:
        closed = pc.invert(pc.is_null(cells, nan_is_null=True))
    return np.asarray(closed.fill_null(False))
