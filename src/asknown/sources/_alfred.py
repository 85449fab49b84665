"""ALFRED's long form: a row for each period and real-time period."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import BASIS, CARRIED, IMPLIED, STATED, Batch, Source
from asknown._storage.columns import is_text
from asknown.sources import _matrix
from asknown.sources._cells import measurements
from asknown.sources._dates import clock, times
from asknown.sources._fred_common import ALL_TIME, fred_defaults, require_whole_reply, series_columns
from asknown.sources._long import keys_and_values, period_column
from asknown.sources._numbers import number_like, without_missing
from asknown.sources._options import Options, require_choice
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet, blank_out, first_true, plain
from asknown.sources._windows import window_edge, with_dropped_at_joins

_START = ("realtime_start", "realtime_start_date")
_END = ("realtime_end", "realtime_end_date")
_SERIES = ("series", "series_id")
_DAY = np.timedelta64(1, "D")
_OPEN = np.datetime64(ALL_TIME[1], "us")


def alfred(
    source: Any,
    *,
    first_releases: bool | None = None,
    whole: bool | None = None,
    blanks: _matrix.Blanks | None = None,
    **options: Unpack[Options],
) -> Source:
    r"""Reads any of ALFRED's four downloads, `alfredgraph.csv`, or a saved reply of the FRED API.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        first_releases: Whether a long form holds first releases only, so that its ends withdraw nothing.
        whole: Whether each download is of all periods, so that a period which a later one lacks was
            withdrawn. It is needed only where the files leave that open.
        blanks: As for `vintage_matrix`.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("X.csv").write_text(
        ...     "period_start_date,X,realtime_start_date,realtime_end_date\n"
        ...     "2021-01-01,6.3,2021-02-05,2022-01-06\n"
        ...     "2021-01-01,6.4,2022-01-07,9999-12-31\n"
        ... )
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("x", ak.sources.alfred("X.csv"), frequency="M")
        >>> [store.as_of(day).read("x")["value"].item() for day in ("2022-01-06", "2022-01-07")]
        [6.3, 6.4]
    """
    require_choice("blanks", blanks, (None, "absent", "unchanged"))

    def layout(sheet: Sheet) -> Batch:
        if _matrix.recognises(sheet):
            return _matrix.read(sheet, blanks=blanks, whole=whole)
        return read(sheet, first_releases=first_releases, whole=whole)

    return reader(source, options, layout, may_split, must_join)


def recognises(sheet: Sheet) -> bool:
    """By its columns, or as a reply of the API that has no rows."""
    is_reply = "error_message" in sheet.envelope or "realtime_start" in sheet.envelope
    return bool(sheet.find(*_START, *_END)) or (is_reply and not sheet.columns)


def may_split(sheet: Sheet) -> bool:
    """What an end means depends on the other rows."""
    return bool(sheet.find(*_START)) and not sheet.find(*_END)


def must_join(sheet: Sheet) -> bool:
    """Partitions are one download, and their own first and last days are no window's."""
    return sheet.is_partition and bool(sheet.find(*_END))


def read(
    sheet: Sheet, *, first_releases: bool | None = None, whole: bool | None = None, series: str | None = None
) -> Batch:
    require_whole_reply(sheet)
    period, start = period_column(sheet), sheet.require(*_START, "released_at")
    end = sheet.find(*_END)
    keys = sheet.request.keys
    if keys is None:
        keys = tuple(sheet.our_name(c) for c in sheet.columns if plain(c) in _SERIES)
    others = [c for c in sheet.columns if c not in (period, start, end) and sheet.our_name(c) not in keys]

    clocks = {"observed_at": period, "released_at": start}
    columns = {name: clock(sheet, column) for name, column in clocks.items() if column is not None}
    single = [c for c in others[:1] if _is_download(start) or _is_api_value(sheet, c)]
    columns |= keys_and_values(sheet, skip=(period, start, end, *single), keys=keys)
    for column in single:
        named = plain(column) != "value" and "series" not in columns
        columns |= series_columns(sheet, column if named else series, measurements(sheet, column))
    # Other tables borrow this form, such as our own exports, and FRED's zone may be too early for them.
    is_fred = _is_download(start) or (
        {plain(column) for column in sheet.columns} - {*_START, *_END, *_SERIES} == {"date", "value"}
    )
    defaults = fred_defaults(sheet, columns["observed_at"]) if is_fred and period else {}
    batch = sheet.batch(columns, defaults={"keys": keys, **defaults}, archive=True)

    if first_releases is None and _says_first_releases(sheet):
        first_releases = True
    cell = [name for name in (*keys, "observed_at") if name in columns]
    if end is None or first_releases or not cell or not len(sheet.table):
        return batch
    ends = _ends(sheet, end)
    closes = window_edge(sheet, "realtime_end", ends.max())
    batch = _with_ends(batch, sheet, start, end, ends, closes, cell, first_releases)
    return with_dropped_at_joins(batch, sheet, closes, whole) if is_fred and len(keys) < 2 else batch


def _is_download(start: str) -> bool:
    """The website names the value column after its series; the API and its clients call it `value`."""
    return plain(start) == "realtime_start_date"


def _is_api_value(sheet: Sheet, column: str) -> bool:
    """The API sends its numbers as text, and some of its clients leave them so."""
    cells = sheet.table[column]
    if plain(column) != "value" or sheet.declared_type(column) not in (None, "float") or not is_text(cells):
        return False
    return bool(sheet.envelope) or (sheet.typed and pc.any(number_like(cells.cast(pa.string()))).as_py())


def _says_first_releases(sheet: Sheet) -> bool:
    said = plain(f"{sheet.notes} {sheet.path.name if sheet.path else ''}")
    return sheet.envelope.get("output_type") == 4 or "initial_release_only" in said


def _with_ends(
    batch: Batch,
    sheet: Sheet,
    start: str,
    end: str,
    ends: np.ndarray,
    closes: np.datetime64,
    cell: Sequence[str],
    first_releases: bool | None,
) -> Batch:
    """Marks the rows that the window may have clipped, and adds the withdrawals that the ends imply."""
    table = batch.table
    released = times(sheet, start, table["released_at"])
    starts = released.micros.view("M8[us]")
    if (position := first_true(pa.array(ends < starts))) is not None:
        raise sheet.bad_cell(end, position, f"lies before its {start}. Correct either.")
    after = ends + (_DAY if released.kind == "date" else np.timedelta64(1, "us"))

    opens = window_edge(sheet, "realtime_start", starts.min())
    successor = _next_start(table.select(cell), starts)
    ended = np.flatnonzero((ends < closes) & ~(successor <= after))
    if first_releases is None and len(ended) > max(len(table) / 2, 1) and np.isnat(successor).all():
        raise sheet.refuse(
            f"{len(ended)} of its {len(table)} values end with no successor, so it may hold first releases "
            "only. Say which: ak.sources.alfred(path, first_releases=True), or False if they were withdrawn."
        )

    table = table.append_column(BASIS, pa.array(np.where(starts == opens, CARRIED, STATED).astype(np.int8)))
    if not len(ended):
        return replace(batch, table=table)
    released = replace(released, micros=np.concatenate([starts, after[ended]]).view(np.int64))
    withdrawals = table.select(cell).take(ended)
    withdrawals = withdrawals.append_column(BASIS, pa.array(np.full(len(ended), IMPLIED, np.int8)))
    table = pa.concat_tables([table.drop_columns("released_at"), withdrawals], promote_options="default")
    stated, where = len(starts), sheet.where
    return replace(
        batch,
        table=table.append_column("released_at", released.to_arrow()),
        locate=lambda row: where(row if row < stated else int(ended[row - stated])),
    )


def _ends(sheet: Sheet, column: str) -> np.ndarray:
    if is_text(sheet.table[column]):
        sheet = sheet.with_cells(column, blank_out(without_missing(sheet, column), ALL_TIME[1:]))
    closed = np.asarray(pc.is_valid(sheet.table[column]))
    ends = np.full(len(closed), _OPEN)
    ends[closed] = times(sheet.keep(closed), column).micros.view("M8[us]")
    return ends


def _next_start(cells: pa.Table, starts: np.ndarray) -> np.ndarray:
    """For each row, when the next row of the same keys and period starts."""
    frame = cells.to_pandas().assign(_start=starts).sort_values("_start", kind="stable")
    groups = frame.groupby(cells.column_names, sort=False, dropna=False, observed=True)
    return groups["_start"].shift(-1).sort_index().to_numpy()
