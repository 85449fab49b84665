"""Tables that carry their own types: pandas, Polars, Arrow and Parquet. No cell is copied needlessly."""

import datetime as dt
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from asknown._model.spec import column_names
from asknown._storage.sizes import CELL_BYTES
from asknown.sources._grid import label
from asknown.sources._sheet import PERIOD_HEADERS, Sheet, plain

_SAMPLE_ROWS = 64
# Without a buffer, Arrow holds a row group's whole column while it gives out the parts.
_BUFFER_BYTES = 2**20
EXPORT_METADATA = b"asknown"

MaySplit = Callable[[Sheet], bool]
"""Whether rows under this header stand alone, so that a large file may be read in parts."""


def never(_: Sheet) -> bool:
    return False


def is_frame(source: Any) -> bool:
    return (
        isinstance(source, pd.DataFrame | pd.Series)
        or hasattr(source, "__arrow_c_stream__")
        or hasattr(source, "collect_schema")
    )


def read_frame(frame: Any, sheet: Sheet) -> Sheet:
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if isinstance(frame, pd.DataFrame):
        return _from_pandas(frame, sheet)
    if hasattr(frame, "collect_schema"):
        frame = frame.lazy().collect()
    try:
        table = frame if isinstance(frame, pa.Table) else pa.table(frame)
    except pa.ArrowInvalid as error:
        raise sheet.refuse(
            f"this {type(frame).__name__} is no table ({error}). Give named columns."
        ) from error
    return _from_arrow(table, sheet)


def read_parquet(file: Any, sheet: Sheet, may_split: MaySplit = never) -> Iterator[Sheet]:
    """In parts of about the size that was requested, so that a file may exceed memory."""
    try:
        with pq.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFER_BYTES) as parquet:
            rows = max(sheet.request.part_bytes // _row_bytes(parquet), 1)
            large = parquet.metadata.num_rows > rows
            tables: Iterable[pa.Table]
            if large and may_split(_from_arrow(parquet.schema_arrow.empty_table(), sheet)):
                tables = (pa.Table.from_batches([part]) for part in parquet.iter_batches(rows))
            else:
                tables = [parquet.read()]
            first = 1
            for table in tables:
                yield _from_arrow(table, replace(sheet, rows=range(first, first + len(table))))
                first += len(table)
    except (pa.ArrowInvalid, OSError) as error:
        raise sheet.refuse(f"it is not a whole Parquet file ({error}). Write or fetch it again.") from error


def _row_bytes(parquet: pq.ParquetFile) -> int:
    """Estimates a row's size in memory. The file counts a repeated text once, so its first rows are measured too."""
    metadata = parquet.metadata
    sizes = [1, CELL_BYTES * metadata.num_columns]
    if metadata.num_rows and any(column.physical_type == "BYTE_ARRAY" for column in metadata.schema):
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        sizes += [group.total_byte_size // group.num_rows for group in groups if group.num_rows]
        sample = next(parquet.iter_batches(_SAMPLE_ROWS))
        sizes.append(
            sum(part.nbytes for part in sample.columns if not pa.types.is_dictionary(part.type))
            // len(sample)
        )
    return max(sizes)


def _from_arrow(table: pa.Table, sheet: Sheet) -> Sheet:
    """pandas leaves two things in Arrow that are not data: a nameless index, and periods as ordinals."""
    table = table.drop_columns([n for n in table.column_names if re.fullmatch(r"__index_level_\d+__", n)])
    written = {
        c["field_name"]: c["numpy_type"] for c in (table.schema.pandas_metadata or {}).get("columns", [])
    }
    for index, name in enumerate(table.column_names):
        if (kind := _without_views(table[index].type)) is not None:
            table = table.set_column(index, name, table[index].cast(kind))
        elif (dtype := written.get(name, "")).startswith("period["):
            cells = table[index].combine_chunks()
            ordinals = getattr(cells, "storage", cells).fill_null(pd.NaT.value).to_numpy()
            periods = pd.PeriodIndex.from_ordinals(ordinals, freq=pd.PeriodDtype(dtype).freq)
            cells, sheet = _periods(periods, name, sheet)
            table = table.set_column(index, name, cells)
    if exported := (table.schema.metadata or {}).get(EXPORT_METADATA):
        sheet = _as_exported(json.loads(exported), sheet)
    return replace(sheet, table=table.replace_schema_metadata())


def _without_views(kind: pa.DataType) -> pa.DataType | None:
    """Polars hands over its text as views, which few of Arrow's functions take."""
    if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
        return pa.dictionary(pa.int32(), pa.string())
    return pa.large_string() if kind == pa.string_view() else None


def _as_exported(described: dict[str, Any], sheet: Sheet) -> Sheet:
    spec, request = described["spec"], sheet.request
    if request.keys is None:
        request = replace(request, keys=(*spec["keys"], *column_names(spec.get("event_id"))))
    return replace(sheet, request=request, defaults=spec, assumptions=tuple(described["assumptions"]))


def _from_pandas(frame: pd.DataFrame, sheet: Sheet) -> Sheet:
    index = frame.index
    columns = [
        (name, index.get_level_values(level))
        for level, name in enumerate(index.names)
        if name is not None and name not in frame.columns
    ]
    names, arrays = [], []
    for heading, values in [*columns, *frame.items()]:
        categories = getattr(values.dtype, "categories", None)
        if categories is not None and categories.inferred_type in ("period", "date", "datetime"):
            values = values.astype(categories.dtype)
        name = heading if isinstance(heading, str) else label(heading)
        try:
            name.encode()
            if isinstance(values.dtype, pd.ArrowDtype) and (
                kind := _without_views(values.dtype.pyarrow_dtype)
            ):
                cells = pa.array(values.array).cast(kind)  # pandas can hold views, but not look into them
            elif pd.api.types.infer_dtype(values[:1]) == "period":
                cells, sheet = _periods(pd.PeriodIndex(values), name, sheet)
            else:
                cells = pa.array(_without_loss(values), from_pandas=True)
        except UnicodeEncodeError as error:
            raise sheet.refuse(
                f"column {name!r} has the text {error.object!r:.80}, with a lone surrogate, which is no character. "
                "Read the source again with its own encoding, or correct the text."
            ) from None
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise sheet.refuse(
                f"column {name} mixes types, or has an unusual one ({error}). Convert it, "
                "as with pd.to_numeric or astype(str)."
            ) from error
        names.append(name)
        arrays.append(cells)
    return replace(sheet, table=pa.table(arrays, names=names))


def _without_loss(values: Any) -> Any:
    """Among Python's objects, Arrow would turn dates into midnights and cut off nanoseconds: both too early."""
    if values.dtype != object or pd.api.types.infer_dtype(values) not in ("date", "datetime"):
        return values
    distinct = values.dropna().unique()
    kinds = {(isinstance(v, dt.datetime), getattr(v, "tzinfo", None) is None) for v in distinct}
    if len(kinds) > 1:  # as text, the mix is refused
        return values.map(lambda value: value.isoformat(), na_action="ignore")
    if any(getattr(value, "nanosecond", 0) for value in distinct):
        return pa.array(values, pa.timestamp("ns", distinct[0].tzinfo and "UTC"), from_pandas=True)
    return values


def _periods(periods: pd.PeriodIndex, name: str, sheet: Sheet) -> tuple[pa.Array, Sheet]:
    codes, distinct = periods.factorize()
    frequency = periods.freqstr
    if frequency in ("Y-DEC", "Q-DEC", "M"):
        named = pa.array([str(period) for period in distinct], pa.string())
        frequency = frequency[0]
    elif frequency == "D" or frequency.startswith("W-"):
        named = pa.array(distinct.end_time.date, pa.date32())
    elif frequency == "h":
        named = pa.array(distinct.end_time if sheet.our_name(name) == "released_at" else distinct.start_time)
    else:
        raise sheet.refuse(
            f"column {name} has periods of frequency {frequency}, and only calendar years, quarters, months, "
            "weeks, days and hours are known. Convert them to dates with to_timestamp()."
        )
    if plain(sheet.our_name(name)) in PERIOD_HEADERS:
        sheet = replace(sheet, defaults={"frequency": frequency})
    return named.take(pa.array(codes, mask=codes < 0)), sheet
