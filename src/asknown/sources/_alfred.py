"""ALFRED's long form: a row for each period and real-time period."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import BASIS, CARRIED, IMPLIED, STATED, Batch
from asknown._time.parse import read_time
from asknown.sources._cells import measurements
from asknown.sources._dates import clock, times
from asknown.sources._long import keys_and_values, period_column
from asknown.sources._numbers import number_like, without_missing
from asknown.sources._series import fred_defaults, series_columns
from asknown.sources._sheet import Sheet, blank_out, first_true, is_text, plain

START = ("realtime_start", "realtime_start_date")
END = ("realtime_end", "realtime_end_date")
ALL_TIME = ("1776-07-04", "9999-12-31")

_SERIES = ("series", "series_id")
_DAY = np.timedelta64(1, "D")
_OPEN = np.datetime64(ALL_TIME[1], "us")


def read(sheet: Sheet, *, first_releases: bool | None = None, series: str | None = None) -> Batch:
    require_whole_reply(sheet)
    period, start = period_column(sheet), sheet.require(*START, "released_at")
    end = sheet.find(*END)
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
        {plain(column) for column in sheet.columns} - {*START, *END, *_SERIES} == {"date", "value"}
    )
    defaults = fred_defaults(sheet, columns["observed_at"]) if is_fred and period else {}
    batch = sheet.batch(columns, defaults={"keys": keys, **defaults})

    if first_releases is None and _says_first_releases(sheet):
        first_releases = True
    cell = [name for name in (*keys, "observed_at") if name in columns]
    if end is None or first_releases or not cell or not len(sheet.table):
        return batch
    return _with_ends(batch, sheet, start, end, cell, first_releases)


def require_whole_reply(sheet: Sheet) -> None:
    envelope = sheet.envelope
    if "error_message" in envelope:
        raise sheet.refuse(
            f"it is an error reply from FRED (status {envelope.get('error_code')}). Fetch it again."
        )
    if "vintage_dates" in envelope:
        raise sheet.refuse("it lists vintage dates and holds no values. Fetch series/observations instead.")
    if envelope.get("count") not in (None, len(sheet.table), str(len(sheet.table))):
        raise sheet.refuse(
            f"it is one page of a reply, with {len(sheet.table)} of {envelope['count']} rows. "
            "Fetch the whole history with ak.sources.fred(series_id)."
        )
    if envelope and not len(sheet.table):
        raise sheet.refuse("the reply holds no observations. Check the window that was asked for.")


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
    batch: Batch, sheet: Sheet, start: str, end: str, cell: Sequence[str], first_releases: bool | None
) -> Batch:
    """Marks the rows that the window may have clipped, and adds the withdrawals that the ends imply."""
    table = batch.table
    released = times(sheet, start, table["released_at"])
    starts = released.micros.view("M8[us]")
    ends = _ends(sheet, end)
    if (position := first_true(pa.array(ends < starts))) is not None:
        raise sheet.bad_cell(end, position, f"lies before its {start}. Correct either.")
    after = ends + (_DAY if released.kind == "date" else np.timedelta64(1, "us"))

    opens = _window_edge(sheet, "realtime_start", starts.min())
    closes = _window_edge(sheet, "realtime_end", ends.max())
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
        locate=lambda row: where(row if row < stated else ended[row - stated]),
    )


def _window_edge(sheet: Sheet, name: str, evident: np.datetime64) -> np.datetime64:
    if name not in sheet.envelope:
        return evident
    return read_time(sheet.envelope[name], f"The {name} of {sheet.origin}").micros.view("M8[us]")[0]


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
