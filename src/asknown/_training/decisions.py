"""The caller's rows, kept as they were given."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from asknown._ingest.conversion import as_key
from asknown._model.expr import Expr
from asknown._query.fetch.readings import Selection
from asknown._query.fetch.scan import listed
from asknown._storage.budget import cores, in_order
from asknown._storage.columns import ArrowColumn, whole
from asknown._storage.dataset import Dataset
from asknown._time.parse import read_times
from asknown._time.times import Array, BadTime, Times
from asknown.errors import InputError

DECIDED_AT = "decided_at"
HOLDS_DATES = "asknown: decided_at holds dates"
"""pandas shows a date as a midnight, so a frame that we make says in its attributes which it means."""
_THREADED_FROM = 2**17


@dataclass(frozen=True)
class Decisions:
    table: pd.DataFrame | pa.Table
    times: Times
    is_list: bool = False
    start: int = 0
    """The number of the first row, where these are some of the rows given."""

    @classmethod
    def of(cls, given: Any) -> Decisions:
        if isinstance(given, Mapping):
            if any(isinstance(column, Expr) for column in given.values()):
                raise InputError(
                    "The decisions hold expressions. Give the decisions first, and then features=."
                )
            given = _frame_of(given)
        if hasattr(given, "collect_schema") and hasattr(given, "collect"):
            given = given.collect()
        if isinstance(given, pd.DataFrame):
            table = given.copy(deep=False)
        elif hasattr(given, "__arrow_c_stream__") and (
            hasattr(given, "columns") or hasattr(given, "read_all")
        ):
            table = given.to_arrow() if hasattr(given, "to_arrow") else pa.table(given)
        else:
            times = decision_times(given, otherwise=f", or a table with {DECIDED_AT!r}")
            index = given.index if isinstance(given, pd.Series) else None
            is_stamped = pd.api.types.is_datetime64_any_dtype(given)
            shown = pd.array(given).copy() if is_stamped else shown_times(times, [])
            return cls(pd.DataFrame({DECIDED_AT: shown}, index), times, True)
        names = _names(table)
        if len(set(names)) < len(names):
            raise InputError(f"The decisions repeat a column name: {names}. Keep one of each.")
        if (column := _column(table, DECIDED_AT)) is None:
            raise InputError(
                f"The decisions have no {DECIDED_AT!r} column; they have {names[:12]}. Rename one."
            )
        if isinstance(table, pd.DataFrame) and DECIDED_AT in names:
            table[DECIDED_AT] = column.copy()  # pandas cannot see a write to the NumPy array behind it
            times = _read(table[DECIDED_AT], "Decision")
            return cls(table, times.midnights_as_dates() if table.attrs.get(HOLDS_DATES) else times)
        return cls(table, decision_times(column))

    def __len__(self) -> int:
        return len(self.times)

    @property
    def names(self) -> list[Any]:
        return _names(self.table)

    @property
    def index(self) -> pd.Index:
        is_numbered = isinstance(self.table, pa.Table) and not self.table.schema.pandas_metadata
        return pd.RangeIndex(self.start, self.start + len(self)) if is_numbered else self.to_pandas().index

    @property
    def index_names(self) -> list[str]:
        """Those that become columns in Arrow."""
        names = self.table.index.names if isinstance(self.table, pd.DataFrame) else []
        return [name for name in names if name is not None and name not in self.names]

    def take(self, rows: slice | Array) -> Decisions:
        if not isinstance(rows, slice):  # only pandas can keep the numbers of rows that are not consecutive
            return Decisions(self.to_pandas().take(rows), self.times.take(rows), self.is_list)
        table = self.table.iloc[rows] if isinstance(self.table, pd.DataFrame) else self.table[rows]
        return Decisions(table, self.times.take(rows), self.is_list, self.start + rows.start)

    def column(self, name: str) -> Any:
        """The column or the index level of this name, if there is one."""
        return _column(self.table, name)

    def key(self, name: str, kind: str, source: Selection) -> ArrowColumn:
        dataset = source.dataset
        if self.is_list:
            keys = f"keys={list(source.free_keys)}, " if source.fixed else ""
            raise InputError(
                f"{dataset.name!r} has the key {name!r}, and a list of times names no entity. Pair each time with "
                f"the entities known by then, with view.decisions({dataset.name!r}, times, {keys}max_age=...), "
                f"or fix the key with .where({name}=...)."
            )
        if (given := _column(self.table, name)) is None:
            raise InputError(
                f"{dataset.name!r} has the key {name!r}, but the decisions have only {self.names[:12]}. "
                f"Add that column, or fix the key with .where({name}=...)."
            )
        try:
            column = given if isinstance(given, pa.ChunkedArray) else pa.array(given, from_pandas=True)
        except pa.ArrowException, OverflowError:
            raise InputError(f"Key {name!r} of the decisions mixes types. Make it all {kind}.") from None
        if column.null_count == len(column):
            return pa.nulls(len(column), pa.int64() if kind == "integer" else pa.string())
        column = _as_key(column, f"Key {name!r} of the decisions")
        if (column.type == pa.int64()) != (kind == "integer"):
            raise InputError(
                f"Key {name!r} is {kind} in {dataset.name!r}, but the decisions hold values such as "
                f"{column.drop_null()[0].as_py()!r}, which would never match. Convert that column to {kind}."
            )
        return column

    def to_pandas(self) -> pd.DataFrame:
        if isinstance(self.table, pd.DataFrame):
            return self.table.copy(deep=False)
        frame = self.table.to_pandas(date_as_object=False)
        if isinstance(frame.index, pd.RangeIndex):
            frame.index = pd.RangeIndex(self.start, self.start + len(frame))
        return frame

    def to_arrow(self) -> pa.Table:
        """A pandas index, unless it just numbers the rows, becomes columns that pandas restores."""
        if isinstance(self.table, pa.Table):
            return self.table
        index = self.table.index
        numbered = index.names == [None] and index.equals(pd.RangeIndex(len(index)))
        try:
            table = pa.Table.from_pandas(
                self.table.rename(columns=str), preserve_index=not numbered, nthreads=1
            )
        except (pa.ArrowException, OverflowError, ValueError) as error:
            raise InputError(
                f"A column of the decisions has no Arrow type: {error}. Convert or drop it."
            ) from None
        return (
            table.set_column(0, DECIDED_AT, self.times.to_arrow())
            if self.is_list and self.times.kind == "date"
            else table
        )


def decision_times(values: Any, what: str = "Decision", otherwise: str = "") -> Times:
    if isinstance(values, str | date | pd.Period | np.datetime64):
        values = [values]
    if not isinstance(values, Iterable):
        raise InputError(f"{values!r:.80} is not a list of times. Give one{otherwise}.")
    times = _read(values, what)
    return replace(times, micros=times.micros.copy())  # it may be a view of the caller's array


def _read(values: Any, what: str) -> Times:
    try:
        return read_times(values)
    except BadTime as error:
        raise InputError(f"{what} {error.position + 1}: {error}") from None


def is_table(entities: Any) -> bool:
    return hasattr(entities, "columns") or isinstance(entities, Mapping)


def at_one_time(entities: Any, keys: list[str], time: Times, datasets: Iterable[Dataset]) -> pd.DataFrame:
    if entities is None and not keys:
        frame = pd.DataFrame(index=range(1))
    elif is_table(entities):
        frame = entities.to_pandas() if hasattr(entities, "to_pandas") else _frame_of(entities)
    elif entities is not None and len(keys) == 1:
        frame = pd.DataFrame({keys[0]: listed(entities)})
    elif keys:
        raise InputError(
            f"The features have the keys {keys}, which {entities!r:.80} does not name. Give a table with those "
            "columns, or a dataset's name for all the entities that it knows."
        )
    else:
        raise InputError(f"The features have no key for {entities!r:.80} to name. Give None as the entities.")
    if DECIDED_AT in frame:
        raise InputError(
            f"The entities have a {DECIDED_AT!r} column. Drop it, or use training_set() for them."
        )
    frame = frame.copy()
    frame.insert(0, DECIDED_AT, shown_times(time.take(np.zeros(len(frame), np.int64)), datasets))
    return frame


def shown_times(times: Times, datasets: Iterable[Dataset]) -> Any:
    """For pandas, in a form that these datasets read back as the same times."""
    stamps = pd.array(times.micros.view("M8[us]"))
    if times.kind == "date" and any(dataset.spec.dated_by == "instant" for dataset in datasets):
        return pd.arrays.ArrowExtensionArray(times.to_arrow())  # a midnight would be the day's start
    return stamps.tz_localize("UTC") if times.kind == "zoned" else stamps


def _as_key(column: ArrowColumn, what: str) -> ArrowColumn:
    """Long text is encoded on all cores."""
    if column.type not in (pa.string(), pa.large_string()) or len(column) < _THREADED_FROM:
        return as_key(column, what)
    step = len(column) // cores() + 1
    parts = in_order(
        lambda start: whole(as_key(column[start : start + step], what)), range(0, len(column), step)
    )
    return pa.chunked_array(list(parts)).combine_chunks()


def _frame_of(columns: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(columns)
    except ValueError as error:
        raise InputError(f"{columns!r:.80} is not a table: {error}. Give columns of one length.") from None


def _names(table: pd.DataFrame | pa.Table) -> list[Any]:
    return list(table.columns) if isinstance(table, pd.DataFrame) else table.column_names


def _column(table: pd.DataFrame | pa.Table, name: str) -> Any:
    if name in _names(table):
        return table[name]
    if isinstance(table, pd.DataFrame) and name in table.index.names:
        return table.index.get_level_values(name)
    return None
