"""SDMX-CSV, in which statistics offices and central banks publish, with the history that some of them add."""

import datetime as dt
import re
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import BASIS, IMPLIED, STATED, Batch, Source
from asknown._storage.budget import together
from asknown._time.times import Array
from asknown.sources import _cells, _eurostat
from asknown.sources._batches import concatenated
from asknown.sources._dates import clock
from asknown.sources._options import Options, require_choice
from asknown.sources._reader import reader
from asknown.sources._sdmx_periods import Periods, of_one_length
from asknown.sources._sheet import Cells, Sheet, blank_out, first_true, plain
from asknown.sources._validity import Part, Successions, Validity

# The columns that the format itself adds. They have no label beside them.
_FIXED = re.compile(
    r"structure(\[.\]|_id|_name)?|dataflow|action|valid_(from|to)|(series_|obs_)?key|last_update|released_at"
)
# Some publishers put these attributes among the dimensions.
_ATTRIBUTES = re.compile(r"obs_\w+|title\w*|conf_status|decimals|unit_mult|time_format|collection|comment\w*")
_ID = re.compile(r"[A-Z0-9_]+|[a-z0-9_]+")
_PERIOD, _VALUE = "time_period", "obs_value"
_BY_EDITION = "An edition is known only by its month, so it is dated that month's last day."
_BY_UPDATE = "The file has no history, so its values are taken as released at its LAST UPDATE."


def sdmx(source: Any, *, periods: Periods | None = None, **options: Unpack[Options]) -> Source:
    """SDMX-CSV, with codes or labels, or Eurostat's TSV. Dimensions are keys, and attributes are left out.

    Args:
        source: Files or a table. Eurostat's `revdate`, the OECD's `EDITION` or `VALID_FROM` is the release.
        periods: Which rows to load where several frequencies are mixed: Y, S (half-years), Q, M, W or D.
        options: How cells are spelt, as for `ak.sources.file`.

    Examples:
        >>> import pandas as pd
        >>> import asknown as ak
        >>> rows = {"geo": "EA", "revdate": ["2021-06-08", "2021-09-07"], "TIME_PERIOD": "2021-Q1"}
        >>> message = pd.DataFrame(rows | {"OBS_VALUE": [11.5, 11.7], "OBS_FLAG": ["p", None]})
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("gdp", ak.sources.sdmx(message))
        >>> store.as_of("2021-07-01").read("gdp")
          geo observed_at  value
        0  EA  2021-01-01   11.5
    """
    require_choice("periods", periods, (None, *get_args(Periods)))
    return reader(source, options, partial(read, periods=periods))


def recognises(sheet: Sheet) -> bool:
    return {_PERIOD, _VALUE} <= {plain(_id(name)) for name in sheet.columns} or _eurostat.recognises(sheet)


def read(sheet: Sheet, *, periods: Periods | None = None) -> Batch:
    is_tsv = _eurostat.recognises(sheet)
    sheet = _eurostat.melted(sheet) if is_tsv else _without_labels(sheet)
    period, value = sheet.require(_PERIOD), sheet.require(_VALUE)
    vintage = (
        sheet.find("revdate")
        or _edition(sheet)
        or (None if sheet.find("valid_from") else sheet.find("released_at"))
    )
    keys, (sheet, frequency) = together(
        len(sheet.table),
        partial(_keys, sheet, vintage),
        partial(of_one_length, _observations(sheet, period, value), period, periods),
    )
    deleted = _deletions(sheet, period, keys)

    *codes, values = together(
        len(sheet.table),
        *(partial(_codes, sheet, column) for column in keys),
        partial(_values, sheet, value, skip=(*keys, period, vintage), deleted=deleted),
    )
    cell = dict(zip(map(sheet.our_name, keys), codes, strict=True)) | {"observed_at": sheet.table[period]}
    defaults: dict[str, Any] = {"keys": tuple(cell)[:-1]} | ({"frequency": frequency} if frequency else {})
    if is_tsv or sheet.find("revdate", "last_update"):
        defaults["timezone"] = "Europe/Luxembourg"
    batch = sheet.batch(cell | values, defaults=defaults)

    if sheet.find("valid_from") and not vintage:
        return _with_validity(sheet, batch, list(cell), deleted)
    if vintage:
        batch = _with_vintages(sheet, batch, vintage)
    elif updated := sheet.find("last_update"):
        batch = replace(batch, released_at=_last_update(sheet, updated), release_assumption=_BY_UPDATE)
    if sheet.find("revdate") or _edition(sheet) or (is_tsv and sheet.request.dated):
        return _as_snapshots(batch, archive=vintage is not None)
    # A message may delete an observation and then give it anew. Its rows count in their order.
    gives_way = deleted & np.logical_or.accumulate(~deleted[::-1])[::-1]
    return _with_basis(batch, gives_way) if deleted.any() else batch


def _id(header: str) -> str:
    return header.partition(":")[0].strip()


def _has_stray_labels(sheet: Sheet) -> bool:
    """Whether columns may have been taken out of a file of codes and labels, which then no longer alternate."""
    if _VALUE.upper() not in sheet.columns or not sheet.find("structure_id"):
        return False
    if sheet.find("structure_name"):
        return bool(sheet.request.drop)
    is_prose = any(" " in header and not _FIXED.fullmatch(plain(header)) for header in sheet.columns)
    return is_prose or "structure_name" in map(plain, sheet.request.drop)


def _without_labels(sheet: Sheet) -> Sheet:
    """Labels either follow the code in one cell, or follow its column in a column of their own."""
    is_paired, by_spelling = sheet.find("structure_name") is not None, _has_stray_labels(sheet)
    kept, is_label = dict[str, Cells](), False
    for header in sheet.columns:
        name = plain(_id(header))
        if by_spelling:
            is_label = not (_ID.fullmatch(header) or _FIXED.fullmatch(name))
        if is_label and not ("_" in header and name in (_PERIOD, _VALUE) and name not in map(plain, kept)):
            is_label = False
            continue
        kept[_id(header)] = sheet.table[header]
        is_label = is_paired and not _FIXED.fullmatch(name)
    return replace(sheet, table=pa.table(kept)).with_plain_names()


def _edition(sheet: Sheet) -> str | None:
    """The OECD also has editions that are not months, such as those of a yearbook."""
    if (column := sheet.find("edition")) is None:
        return None
    found = pc.unique(sheet.table[column]).drop_null().cast(pa.string())
    return (
        column if pc.all(pc.match_substring_regex(found, r"^\d{4}-?\d\d($|:)"), min_count=0).as_py() else None
    )


def _keys(sheet: Sheet, vintage: str | None) -> list[str]:
    """Dimensions come before the period."""
    if sheet.request.keys is not None:
        keys = [sheet.require(plain(key)) for key in sheet.request.keys]
    else:
        before = sheet.columns[: sheet.columns.index(sheet.require(_PERIOD))]
        if sheet.require(_VALUE) in before:
            raise sheet.refuse(
                "its columns are not in the usual order, so dimensions cannot be told from attributes. "
                "Name the dimensions in keys=."
            )
        keys = [
            c
            for c in before
            if c != vintage and not (_FIXED.fullmatch(plain(c)) or _ATTRIBUTES.fullmatch(plain(c)))
        ]
        keys = keys or list(filter(None, [sheet.find("series_key", "key")]))
    flow = sheet.find("structure_id", "dataflow")
    if flow and flow not in keys:
        flows = {str(name).partition("(")[0] for name in pc.unique(sheet.table[flow]).drop_null().to_pylist()}
        if len(flows) > 1:
            raise sheet.refuse(
                f"it holds {len(flows)} dataflows, whose series could be taken for each other's revisions. "
                f"Keep them apart with keys={[sheet.our_name(column) for column in (flow, *keys)]}."
            )
    return keys


def _codes(sheet: Sheet, column: str) -> Cells:
    cells = sheet.table[column]
    if sheet.declared_type(column) == "integer":
        return _cells.key(sheet, column)
    if not pa.types.is_dictionary(cells.type):
        cells = _cells.text(sheet, column)
    encoded = cells.dictionary_encode().combine_chunks()
    found = encoded.dictionary.cast(pa.string())
    if pc.all(pc.match_substring_regex(found, r"^[\w@$-]+:")).as_py():
        return pa.chunked_array(
            [pc.replace_substring_regex(found, "(?s):.*", "").dictionary_encode().take(encoded.indices)]
        )
    return pa.chunked_array([encoded])


def _actions(sheet: Sheet, *letters: str) -> Array:
    """Actions are letters in the standard, and words at the ECB."""
    if (column := sheet.find("action")) is None:
        return np.zeros(len(sheet.table), bool)
    cells = sheet.table[column]
    chosen = [
        action for action in pc.unique(cells).drop_null().to_pylist() if str(action)[:1].upper() in letters
    ]
    return np.asarray(pc.is_in(cells, pa.array(chosen, cells.type))) if chosen else np.zeros(len(cells), bool)


def _observations(sheet: Sheet, period: str, value: str) -> Sheet:
    """Without the rows that speak only of attributes."""
    if not (omitted := np.asarray(pc.is_null(sheet.table[value]))).any():
        return sheet
    deleted = _actions(sheet, "D")
    undated = np.asarray(pc.is_null(blank_out(sheet.table[period].cast(pa.string()), ["~"])))
    aside = (undated & ~deleted) | _actions(sheet, "M", "A")
    if sheet.find("structure_id"):  # a deletion that marks an attribute deletes only that
        for column in sheet.columns[sheet.columns.index(value) + 1 :]:
            if not _FIXED.fullmatch(plain(column)):
                aside |= deleted & np.asarray(
                    pc.equal(sheet.table[column].cast(pa.string()), "-").fill_null(False)
                )
    return sheet.keep(~(omitted & aside))


def _deletions(sheet: Sheet, period: str, keys: list[str]) -> Array:
    deleted = _actions(sheet, "D")
    for column in (*keys, period) if deleted.any() else ():
        if (position := first_true(pc.and_(pc.is_null(sheet.table[column]), deleted))) is not None:
            raise sheet.refuse(
                f"{sheet.where(position)} deletes every {column} at once, and does not say which there were. "
                "Download the whole series, and load it with snapshot='entity'."
            )
    return deleted


def _values(sheet: Sheet, value: str, *, skip: tuple[str | None, ...], deleted: Array) -> dict[str, Cells]:
    """An attribute is loaded only if `columns=` names it, or the dataset has it already."""
    request = sheet.request
    wanted = {*request.types, *(request.columns or ())}
    values = {}
    for column in sheet.columns:
        name = sheet.our_name(column)
        if column == value or (name in wanted and column not in skip and not _FIXED.fullmatch(plain(column))):
            own = (
                sheet.with_cells(column, pc.if_else(deleted, None, sheet.table[column]))
                if deleted.any()
                else sheet
            )
            name = "value" if plain(name) == _VALUE and name not in wanted else name
            values[name] = (_cells.measurements if column == value else _cells.values)(own, column)
    return values


def _with_vintages(sheet: Sheet, batch: Batch, vintage: str) -> Batch:
    encoded = _codes(sheet, vintage) if plain(vintage) in ("edition", "revdate") else sheet.table[vintage]
    if plain(vintage) == "edition":
        encoded = pc.replace_substring_regex(encoded.cast(pa.string()), r"^(\d{4})-?", r"\1-")
        batch = replace(batch, assumptions=(*batch.assumptions, _BY_EDITION))
    released = clock(sheet.with_cells(vintage, encoded), vintage)
    return replace(batch, table=batch.table.append_column("released_at", released))


def _as_snapshots(batch: Batch, *, archive: bool) -> Batch:
    """A vintage restates each series that it mentions, over the periods that were downloaded."""
    edges = pc.min_max(batch.table["observed_at"].unique().cast(pa.string())).as_py()
    span = (edges["min"], edges["max"]) if edges["min"] else None
    return replace(batch, snapshot="entity", span=span, archive=archive)


def _with_basis(batch: Batch, gives_way: Array) -> Batch:
    basis = pa.array(np.where(gives_way, IMPLIED, STATED).astype(np.int8))
    return replace(batch, table=batch.table.append_column(BASIS, basis))


def _with_validity(sheet: Sheet, batch: Batch, cell: list[str], deleted: Array) -> Batch:
    start, end = sheet.require("valid_from"), sheet.require("valid_to")
    starts, ends = (sheet.table[column] for column in (start, end))
    if starts.null_count == ends.null_count == len(starts):
        return _with_basis(batch, deleted)
    if starts.type != ends.type:
        starts, ends = starts.cast(pa.string()), ends.cast(pa.string())
    # The ECB dates a deletion by its end alone. The reply to a query `asOf` a time has that time at both ends.
    starts = pc.if_else(deleted, pc.coalesce(starts, ends), starts)
    ends = pc.if_else(pc.equal(starts, ends), None, ends)
    validity = Validity.read(sheet.with_cells(start, starts).with_cells(end, ends), start, end)
    values = [name for name in batch.table.column_names if name not in cell]
    part = Part(replace(batch, table=batch.table.select(cell)), values, validity)
    batch = replace(batch, table=batch.table.append_column("released_at", validity.column(validity.starts)))
    return concatenated([_with_basis(batch, deleted), *Successions([part]).withdrawals()])


def _last_update(sheet: Sheet, column: str) -> dt.date | None:
    """Eurostat writes it as 17/04/25 23:00:00."""
    texts = pc.unique(sheet.table[column]).drop_null().cast(pa.string()).to_pylist()
    try:
        return max((dt.datetime.strptime(text, "%d/%m/%y %H:%M:%S").date() for text in texts), default=None)
    except ValueError:
        return None
