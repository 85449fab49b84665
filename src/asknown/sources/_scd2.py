"""Rows with a range of validity: dbt snapshots, type 2 dimensions, and the membership of an index."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch, Request, Source
from asknown._storage.columns import is_text
from asknown._time.duration import DAY, SECOND
from asknown._time.times import Array
from asknown.errors import InputError
from asknown.sources import _cells
from asknown.sources._batches import concatenated
from asknown.sources._dates import clock
from asknown.sources._groups import encoded
from asknown.sources._hindsight import BOOKKEEPING, refuse_back_dating, refuse_hindsight
from asknown.sources._long import keys_and_values, period_column
from asknown.sources._numbers import number_like
from asknown.sources._options import Options, check_lag, checked, require_choice
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet, plain
from asknown.sources._validity import OPEN, Part, Successions, Validity, stamped
from asknown.sources._waiting_parts import WaitingParts

Closed = Literal["left", "both"]

# Each start's usual end. A tool fills in the first kind when a row changes, so its ends are never known early.
_TOOLS = {
    "dbt_valid_from": "dbt_valid_to",
    "_dlt_valid_from": "_dlt_valid_to",
    "_fivetran_start": "_fivetran_end",
    "_start_at": "_end_at",
    "sysstarttime": "sysendtime",
    "row_start": "row_end",
}
_VALIDITY = {
    "valid_from": "valid_to",
    "validfrom": "validto",
    "valid_from_date": "valid_to_date",
    "valid_start": "valid_end",
    "valid_since": "valid_until",
    "effective_from": "effective_to",
    "effectivefrom": "effectiveto",
    "effective_start_date": "effective_end_date",
    "row_effective_date": "row_expiration_date",
}
# These are as likely to bound a period or a contract.
_SPANS = {
    "start_date": "end_date",
    "from_date": "to_date",
    "effective_date": "expiration_date",
    "start": "end",
}
_STARTS = _TOOLS | _VALIDITY | _SPANS
_ENDS = (*_STARTS.values(), "expiry_date")

_DELETED = "dbt_is_deleted"
_CLOCK_SKEW = 300 * SECOND
_ASSUMPTION = "Each row is taken as known from the start of its validity, and its end as known when it came."


def scd2(
    source: Any,
    *,
    valid_from: str | None = None,
    valid_to: str | None = None,
    closed: Closed | None = None,
    lag_days: int | None = None,
    **options: Unpack[Options],
) -> Source:
    """Rows that are each released at their start, and withdrawn at their end unless another takes over.

    Args:
        source: Files, a table, or `ak.sources.sql(...)`.
        valid_from: The column of starts, if it has no usual name such as `dbt_valid_from` or `start_date`.
        valid_to: The column of ends. Null and `9999-12-31` mean that a row still holds.
        closed: `"both"` if an end is the last day on which its row held, `"left"` if the first on which not.
        lag_days: How many days after a start or an end it became known, where the table back-dates them.
        options: How cells are spelt, as for `ak.sources.file`.

    Examples:
        >>> import pandas as pd
        >>> import asknown as ak
        >>> members = pd.DataFrame({"ticker": ["A", "B"], "joined": "2001-01-02", "left": [None, "2008-09-17"]})
        >>> store = ak.Store("example.store")
        >>> print(store.ingest("members", ak.sources.scd2(members, valid_from="joined", valid_to="left")))
        members: 2 new, 0 revised, 1 withdrawn, 0 unchanged (version 1)
        >>> [store.as_of(day).read("members")["ticker"].tolist() for day in ("2008-09-16", "2008-09-17")]
        [['A', 'B'], ['A']]
    """
    require_choice("closed", closed, (None, "left", "both"))
    check_lag(lag_days)
    checked(options)

    def read_all(request: Request) -> Iterator[Batch]:
        with _Ranges(valid_from, valid_to, closed, lag_days) as ranges:
            yield from reader(source, options, ranges.read, lambda _: True).read(request)
            yield from ranges.withdrawals()

    return Source(read_all)


def recognises(sheet: Sheet) -> bool:
    if sheet.request.dated:  # the whole table is released at one time, when its ends were known too
        return False
    if is_kept_by_tool(sheet) or (sheet.find(*_VALIDITY.values()) and sheet.find(*_VALIDITY, "released_at")):
        return True
    start, end = sheet.find(*_STARTS), sheet.find(*_ENDS)
    if start is None or end is None:
        return False
    if _delay_would_show_ends(sheet, start, end):
        return True  # and `read` then refuses it
    others = [column for column in sheet.columns if column not in (start, end)]
    is_membership = {sheet.our_name(column) for column in others} == set(_keys(sheet, others))
    return sheet.our_name(start) == "released_at" or (is_membership and sheet.our_name(start) == start)


def with_advice(batch: Batch, sheet: Sheet) -> Batch:
    """An undated table with a start and an end may be one of ranges, whose ends `delay=` would give away."""
    start, end = sheet.find(*_STARTS), sheet.find(*_ENDS)
    if start is None or end is None or batch.why_undated:
        return batch
    advice = (
        f"If each row held from its {start} to its {end}, and that end was filled in later, read it with "
        "ak.sources.scd2(source) and no other clock."
    )
    return replace(batch, why_undated=advice)


def is_kept_by_tool(sheet: Sheet) -> bool:
    """Whether the ranges record the table's own changes, as in a dbt snapshot."""
    return sheet.find(*_TOOLS.values()) is not None


def read(sheet: Sheet, *, lag_days: int | None = None) -> Batch:
    """One file on its own."""
    _refuse_two_starts(sheet)
    with _Ranges(lag_days=lag_days) as ranges:
        return concatenated([ranges.read(sheet), *ranges.withdrawals()])


@dataclass(frozen=True)
class Columns:
    """The part that each of a sheet's columns plays."""

    start: str
    end: str
    period: str | None
    keys: tuple[str, ...]
    left_out: tuple[str, ...]

    @classmethod
    def of(cls, sheet: Sheet, valid_from: str | None = None, valid_to: str | None = None) -> Columns:
        start = _named(sheet, "valid_from", valid_from, "released_at", *_STARTS)
        end = _named(sheet, "valid_to", valid_to, _STARTS.get(plain(start), "valid_to"), *_ENDS)
        if sheet.our_name(start) == "observed_at":
            raise sheet.refuse(
                f"{start} says when a row began to hold, which is its release and not its period. "
                "Take it out of rename=, leave out delay=, and read it with ak.sources.scd2(source). "
                f"If {end} was already known at each start, keep it as a value with ak.sources.table(source)."
            )
        wanted = (*(sheet.request.keys or ()), *(sheet.request.columns or ()))
        left_out = [
            c for c in sheet.columns if BOOKKEEPING.fullmatch(plain(c)) and sheet.our_name(c) not in wanted
        ]
        period = period_column(sheet)
        others = [column for column in sheet.columns if column not in (start, end, period, *left_out)]
        return cls(start, end, period, _keys(sheet, others), tuple(left_out))


class _Ranges(ExitStack):
    """Hands on each part's rows as it comes, and the withdrawals once it has seen every part."""

    def __init__(
        self,
        valid_from: str | None = None,
        valid_to: str | None = None,
        closed: Closed | None = None,
        lag_days: int | None = None,
    ) -> None:
        super().__init__()
        self._names, self._closed, self._lag_days = (valid_from, valid_to), closed, lag_days or 0
        self._parts = WaitingParts(self)

    def read(self, sheet: Sheet) -> Batch:
        roles = Columns.of(sheet, *self._names)
        validity = Validity.read(sheet, roles.start, roles.end)
        if (early := validity.starts - validity.lead > time.time_ns() // 1000 + _CLOCK_SKEW).any():
            raise sheet.bad_cell(
                roles.start,
                int(early.argmax()),
                "lies in the future, so the row may yet be changed. Correct it, or load it once it has begun.",
            )
        if self._closed == "both":
            validity = validity.through_last_days()
        held = (validity.starts < validity.ends) & ~_is_deleted(sheet)
        if not held.all():
            sheet, validity = sheet.keep(held), validity.take(held)

        skip = (roles.start, roles.end, roles.period, *roles.left_out)
        columns = keys_and_values(
            sheet, skip=skip, keys=roles.keys, key=lambda *column: encoded(_cells.key(*column))
        )
        cell = {name: columns.pop(name) for name in roles.keys if name in columns}
        refuse_hindsight(sheet, columns, validity)
        refuse_back_dating(sheet, columns, validity, self._lag_days)
        assumption = _ASSUMPTION
        if self._lag_days:
            validity = validity.later(self._lag_days)
            assumption = f"Each row's start and end are taken as known {self._lag_days} days after they came."
        if not columns:
            columns["member"] = pa.repeat(True, len(sheet.table))
        if roles.period:  # an event keeps its identity when its time is corrected
            (columns if sheet.request.frequency == "events" else cell)["observed_at"] = clock(
                sheet, roles.period
            )
        defaults = {"keys": roles.keys} | ({} if roles.period else {"frequency": "records"})
        table = cell | columns | stamped(validity.column(validity.starts))
        batch = sheet.batch(
            table, defaults=defaults, snapshot=False, has_ends=True, assumptions=(assumption,)
        )
        self._parts.add(Part(replace(batch, table=pa.table(cell)), list(columns), validity))
        return batch

    def withdrawals(self) -> Iterator[Batch]:
        keys = next(iter(self._parts)).batch.defaults["keys"]
        may_be_last_days = self._closed is None and all(part.validity.is_by_day for part in self._parts)
        for rows in map(Successions, self._parts.by_entities(keys)):
            if may_be_last_days:
                _refuse_last_days(rows)
            if (overlaps := rows.ends > rows.next_starts).any():
                at = int(overlaps.argmax())
                raise InputError(
                    f"{rows.locate(at)} still holds when {rows.locate(at + 1)} begins, and only one row can "
                    f"hold for {f'the same {list(keys)}' if keys else 'an entity'}. "
                    "Name every column that tells entities apart in keys=, or correct the ranges."
                )
            yield from rows.withdrawals()


def _delay_would_show_ends(sheet: Sheet, start: str, end: str) -> bool:
    """Under a calendar frequency, a start and an end are only the bounds of the period."""
    request = sheet.request
    is_loaded = request.columns is None or sheet.our_name(end) in request.columns
    is_spell = request.frequency in ("records", "irregular") and sheet.our_name(start) == "observed_at"
    return request.delayed and is_spell and is_loaded


def _named(sheet: Sheet, option: str, given: str | None, *usual: str) -> str:
    if given is not None:
        return sheet.require(plain(given))
    if (column := sheet.find(*usual)) is None:
        raise sheet.refuse(
            f"none of its columns has a usual name for {option}. "
            f'Say which it is: ak.sources.scd2(source, {option}="COLUMN").'
        )
    return column


def _keys(sheet: Sheet, others: list[str]) -> tuple[str, ...]:
    """Those that the user gave, or else a column named `id`, or a sole column of words."""
    if sheet.request.keys is not None:
        return sheet.request.keys
    if len(others) == 1 and is_text(cells := sheet.table[others[0]]):
        if not pc.all(number_like(cells[:1000].cast(pa.string()))).as_py():
            return (sheet.our_name(others[0]),)
    return tuple(sheet.our_name(column) for column in others if plain(column) == "id")


def _is_deleted(sheet: Sheet) -> Array:
    """dbt can mark a deletion with a row of its own, which starts where the last real one ends."""
    if (column := sheet.find(_DELETED)) is None:
        return np.zeros(len(sheet.table), bool)
    return np.asarray(pc.is_in(pc.utf8_lower(_cells.text(sheet, column)), pa.array(["true", "t", "1"])))


def _refuse_two_starts(sheet: Sheet) -> None:
    released, start = sheet.find("released_at"), sheet.find(*_VALIDITY)
    if released and start and not is_kept_by_tool(sheet) and sheet.table[released] != sheet.table[start]:
        raise sheet.refuse(
            f"it has release times in {released} and a range of validity from {start}. If each row's end was "
            "filled in later, read it with ak.sources.scd2(source), so that the end withdraws the row. If the "
            "end was already known at the release, keep it as a value with ak.sources.table(source)."
        )


def _refuse_last_days(rows: Successions) -> None:
    next_day = rows.next_starts - DAY == rows.ends
    if next_day.any() and not ((rows.next_starts == rows.ends) & (rows.ends != OPEN)).any():
        if 2 * next_day.sum() > (rows.next_starts != OPEN).sum():
            raise InputError(
                f"{rows.locate(int(next_day.argmax()))} ends a day before its successor starts, as most rows "
                'do. If an end is the last day on which a row held, say so: ak.sources.scd2(source, closed="both"). '
                'If the entity was really absent on that day, give closed="left".'
            )
