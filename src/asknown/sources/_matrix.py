"""A vintage matrix, or revision triangle: a row for each period and a column for each vintage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import BASIS, CARRIED, STATED, Batch, Snapshot, Source
from asknown._storage.columns import is_text
from asknown._time.parse import read_times
from asknown._time.times import BadTime
from asknown.sources import _cells
from asknown.sources._dates import clock, times
from asknown.sources._fred_common import ALL_TIME, fred_defaults, require_whole_reply, series_columns
from asknown.sources._numbers import floats, number_like, without_missing
from asknown.sources._options import Options, require_choice
from asknown.sources._reader import reader
from asknown.sources._sheet import PERIOD_HEADERS, Sheet, plain
from asknown.sources._vintages import looks_dated, parse_headers, release_times, require_known
from asknown.sources._windows import window_edge, with_dropped_at_joins

Blanks = Literal["absent", "unchanged"]
Axis = Literal["columns", "rows"]

_VINTAGE_CORNERS = ("released_at", "release", "release_date", "vintage", "vintage_date", "as_of")


@dataclass(frozen=True)
class _Cells:
    """A matrix's cells, indexed by vintage in time order and then by row."""

    values: np.ndarray
    marked: np.ndarray
    """Not blank: a value, or a marker such as `.` that there is none."""

    @classmethod
    def of(cls, sheet: Sheet, headers: Sequence[str]) -> _Cells:
        return cls(
            np.stack([np.asarray(floats(sheet, header)) for header in headers]),
            np.stack([np.asarray(pc.is_valid(sheet.table[header])) for header in headers]),
        )

    @property
    def filled(self) -> np.ndarray:
        return ~np.isnan(self.values)


def vintage_matrix(
    source: Any,
    *,
    blanks: Blanks | None = None,
    vintages: Axis | None = None,
    day: int | None = None,
    dates: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Source:
    r"""Reads a revision triangle: a row for each period, and a column for each vintage.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        blanks: Whether an empty cell is `"absent"` from that vintage or `"unchanged"` in it.
        vintages: Whether they are the `"columns"` or the `"rows"`.
        day: The day of the month for a vintage that names only a month or a quarter. The default is the last.
        dates: The true release of a vintage, by its header or by a name such as `2008-12`. A header that is
            listed here need not name a date.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("gdp.csv").write_text("period,2024-04,2024-07\n2024Q1,100,101\n2024Q2,,103\n")
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("gdp", ak.sources.vintage_matrix("gdp.csv", day=15))
        >>> [store.as_of(day).read("gdp")["value"].tolist() for day in ("2024-07-14", "2024-07-15")]
        [[100.0], [101.0, 103.0]]
    """
    require_choice("blanks", blanks, (None, "absent", "unchanged"))
    require_choice("vintages", vintages, (None, "columns", "rows"))
    layout = partial(read, blanks=blanks, vintages=vintages, day=day, dates=dates)
    return reader(source, options, layout)


def philadelphia_fed(
    source: Any, *, day: int | None = None, dates: Mapping[str, Any] | None = None, **options: Unpack[Options]
) -> Source:
    r"""Reads a workbook of the Philadelphia Fed's Real-Time Data Set for Macroeconomists.

    A vintage is dated the last day of its month. A quarterly one falls in the quarter's middle month.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        day: The day of the month to use in place of the last.
        dates: The true release of a vintage, by its header or by a name such as `2008-12` or `2008Q4`.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("jobs.csv").write_text("DATE,JOBS08M11,JOBS08M12\n2008:10,100,99\n2008:11,#N/A,97\n")
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("jobs", ak.sources.philadelphia_fed("jobs.csv", dates={"2008-12": "2008-12-05"}))
        >>> store.as_of().releases("jobs")["released_at"].astype(str).tolist()
        ['2008-11-30', '2008-12-05']
    """
    return vintage_matrix(source, blanks="absent", vintages="columns", day=day, dates=dates, **options)


def recognises(sheet: Sheet) -> bool:
    _, _, headers = _parts(sheet)
    if sheet.find("released_at") in headers:
        return False
    sample = headers[:20]
    return 2 * sum(looks_dated(header, sheet.options.get("date_format")) for header in sample) > len(sample)


def read(
    sheet: Sheet,
    *,
    blanks: Blanks | None = None,
    vintages: Axis | None = None,
    day: int | None = None,
    dates: Mapping[str, Any] | None = None,
    whole: bool | None = None,
) -> Batch:
    require_whole_reply(sheet)
    keys, period, headers = _parts(sheet)
    if period is None or not headers or not len(sheet.table):
        raise sheet.refuse("a vintage matrix needs a column of periods, then one for each vintage, and rows.")
    if looks_dated(period):
        raise sheet.refuse(
            f"its headers are dates from {period!r} on, and it has no column of periods. If the dates are "
            "periods, melt it into a long table with observed_at; if the header row is missing, add it."
        )
    if vintages == "rows" or (vintages is None and plain(period) in _VINTAGE_CORNERS):
        return read(
            _transposed(sheet, period, headers), blanks=blanks, vintages="columns", day=day, dates=dates
        )
    headers, remarks = _without_remarks(sheet, period, headers, dates or {})
    columns = parse_headers(sheet, headers, dates or {})
    require_known(sheet, columns, dates or {})
    columns = [column for column in columns if column.name not in ALL_TIME]
    if (blanks or _stated_blanks(sheet, None)) != "unchanged" and not sheet.envelope:
        # A column with nothing in it is a vintage that the archive lacks, not one that withdrew the series.
        columns = [column for column in columns if _says_anything(sheet, column.header)] or columns
    releases, assumptions = release_times(sheet, columns, day, dates or {})
    try:
        moments = read_times(releases, round_up=True)
    except BadTime as error:
        raise sheet.refuse(f"among its vintages, {error}") from None
    order = np.lexsort((moments.micros, np.array([(column.series or "").upper() for column in columns])))
    columns, moments = [columns[at] for at in order], moments.take(order)

    publisher = columns[0].publisher
    if publisher == "philadelphia_fed":  # it writes a quarter with a Q, so its 2008:01 is a month
        sheet = replace(sheet, options={"date_format": "%Y:%m", **sheet.options})
    periods = clock(sheet, period, is_period=True)
    position = times(sheet, period, periods).micros
    cells = _Cells.of(sheet, [column.header for column in columns])
    if vintages is None and publisher is None and plain(period) != "observed_at":
        _require_upright(sheet, cells.filled, position > moments.micros[:, None])

    entity = {sheet.our_name(key): _cells.key(sheet, key) for key in keys}
    series = np.array([(column.series or "").upper() for column in columns])
    follows = series[1:] == series[:-1]
    blanks = blanks or _stated_blanks(sheet, publisher) or _evident_blanks(sheet, cells, follows, entity)
    keyed = bool(entity) or "series" in (sheet.request.keys or ())
    # The API's columns include the edges of the window, which are no releases and so no snapshots.
    snapshot: Snapshot = blanks == "absent" and not sheet.envelope and ("entity" if keyed else True)

    stated = cells.filled
    if snapshot is not True:
        stated |= _withdrawals(cells, follows)
    column_of, row_of = np.nonzero(stated)
    table = {name: values.take(row_of) for name, values in entity.items()}
    table |= {"observed_at": periods.take(row_of), "released_at": moments.to_arrow().take(column_of)}
    values = pa.array(cells.values[stated], from_pandas=True)
    for name in {column.series for column in columns}:
        table |= series_columns(sheet, name, values)
    if "series" in table and "series" not in entity:
        table["series"] = pa.array(series).take(column_of)
    if sheet.envelope:
        edges = (sheet.envelope.get("realtime_start"), sheet.envelope.get("realtime_end"))
        basis = np.array([CARRIED if column.name in edges else STATED for column in columns], np.int8)
        table[BASIS] = basis[column_of]

    defaults = fred_defaults(sheet, periods) if publisher == "alfred" else {"timezone": "America/New_York"}
    where = sheet.where
    batch = sheet.batch(
        table,
        locate=lambda at: f"{where(int(row_of[at]))}, column {columns[column_of[at]].header}",
        defaults=defaults if publisher else None,
        snapshot=snapshot,
        archive=True,
        span=tuple(periods[at].as_py() for at in (position.argmin(), position.argmax()))
        if snapshot
        else None,
        releases=() if keyed or sheet.envelope else tuple(dict.fromkeys(moments.to_arrow().to_pylist())),
        assumptions=assumptions + remarks,
    )
    if not sheet.envelope:
        return batch
    closes = window_edge(sheet, "realtime_end", moments.micros.view("M8[us]").max())
    return with_dropped_at_joins(batch, sheet, closes, whole)


def _parts(sheet: Sheet) -> tuple[list[str], str | None, list[str]]:
    """The columns of keys, the column of periods, and the rest."""
    keys = [column for column in sheet.columns if sheet.our_name(column) in (sheet.request.keys or ())]
    others = [column for column in sheet.columns if column not in keys]
    period = sheet.find(*PERIOD_HEADERS) or _unnamed_periods(others)
    return keys, period, [column for column in others if column != period]


def _unnamed_periods(columns: Sequence[str]) -> str | None:
    """The periods come first. But a spreadsheet's user may have moved them behind the vintages."""
    if len(columns) > 1 and looks_dated(columns[0]) and not looks_dated(columns[-1]):
        return columns[-1]
    return next(iter(columns), None)


def _without_remarks(
    sheet: Sheet, period: str, headers: list[str], dates: Mapping[str, Any]
) -> tuple[list[str], tuple[str, ...]]:
    """A column of words beside the vintages is set aside, unless it may be what tells the rows apart."""
    date_format = sheet.options.get("date_format")
    undated = [h for h in headers if not (h in dates or h.isdecimal() or looks_dated(h, date_format))]
    if len(undated) == len(headers):
        return headers, ()
    for header in undated:
        repeats = pc.count_distinct(sheet.table[period].cast(pa.string())).as_py() < len(sheet.table)
        if repeats or pc.any(number_like(sheet.table[header].cast(pa.string()))).as_py():
            raise sheet.refuse(
                f"it looks like a vintage matrix, but the header {header!r} names no vintage. "
                f"Leave it out with drop=[{header!r}], give keys=[{header!r}] if it is a key, or date it: "
                f"ak.sources.vintage_matrix(path, dates={{{header!r}: ...}})."
            )
    notes = tuple(f"The column {header!r} names no vintage, and was left out." for header in undated)
    return [header for header in headers if header not in undated], notes


def _says_anything(sheet: Sheet, header: str) -> bool:
    """Whether the column has a value, or a dot, which withdraws one."""
    cells = sheet.table[header]
    if not is_text(cells) or cells.null_count == len(cells):
        return cells.null_count < len(cells)
    if (cells[0].as_py() or "")[-1:].isdecimal():  # spares most columns the full search
        return True
    return bool(len(without_missing(sheet, header).drop_null())) or "." in pc.unique(cells).to_pylist()


def _transposed(sheet: Sheet, corner: str, headers: Sequence[str]) -> Sheet:
    if len(headers) + 1 < len(sheet.columns):
        raise sheet.refuse("a matrix with its vintages down the side cannot have keys. Transpose it.")
    names = clock(sheet, corner).cast(pa.string()).fill_null("").to_pylist()
    cells = _Cells.of(sheet, headers)
    rows = (pa.array(row, mask=~marked) for row, marked in zip(cells.values.T, cells.marked.T, strict=True))
    table = pa.table([pa.array(headers), *rows], ["observed_at", *names])
    origin = f"{sheet.origin} (transposed)"
    return replace(sheet, table=table, origin=origin, typed=False, rows=range(2, len(headers) + 2), memo={})


def _require_upright(sheet: Sheet, filled: np.ndarray, ahead: np.ndarray) -> None:
    """Read the wrong way round, a triangle would release every value before its period."""
    if 2 * (filled & ahead).sum() > filled.sum():
        raise sheet.refuse(
            "most of its values lie in periods after their column's date, so its rows may be the vintages. "
            'Say which: ak.sources.vintage_matrix(path, vintages="rows"), '
            'or "columns" if these are forecasts.'
        )


def _stated_blanks(sheet: Sheet, publisher: str | None) -> Blanks | None:
    notes = plain(sheet.notes)
    if "new_and_revised" in notes or sheet.envelope.get("output_type") == 3:
        return "unchanged"
    if publisher in ("philadelphia_fed", "gdpplus") or "all_observations" in notes or sheet.envelope:
        return "absent"
    return None


def _evident_blanks(sheet: Sheet, cells: _Cells, follows: np.ndarray, entity: Mapping[str, Any]) -> Blanks:
    """Whole vintages repeat more values than they drop. A matrix of changes repeats none."""
    dropped = cells.filled[:-1] & ~cells.marked[1:] & follows[:, None]
    if entity:
        dropped &= _mentioned(cells.marked, entity)[1:]
    repeated = (cells.values[:-1] == cells.values[1:]) & follows[:, None]
    if not dropped.any() or repeated.sum() > dropped.sum():
        return "absent"
    raise sheet.refuse(
        f"a blank follows a value in {sheet.where(int(dropped.any(axis=0).argmax()))}, "
        "and could mean that the value "
        "was unchanged or that it was withdrawn. Say which: ak.sources.vintage_matrix(path, "
        'blanks="unchanged") '
        'for ALFRED\'s "new and revised observations only", '
        'or blanks="absent" if each column is a whole vintage.'
    )


def _mentioned(marked: np.ndarray, entity: Mapping[str, Any]) -> np.ndarray:
    """For each cell, whether its vintage has anything for its entity."""
    group = (
        pa.table(dict(entity))
        .to_pandas()
        .groupby(list(entity), dropna=False, observed=True)
        .ngroup()
        .to_numpy()
    )
    return np.stack([np.isin(group, group[column]) for column in marked])


def _withdrawals(cells: _Cells, follows: np.ndarray) -> np.ndarray:
    """The first of each run of markers."""
    markers = cells.marked & ~cells.filled
    markers[1:] &= ~markers[:-1] | ~follows[:, None]
    return markers
