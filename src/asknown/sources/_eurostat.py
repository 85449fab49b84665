"""Eurostat's TSV: a row for each series, and a column for each period."""

import re
import string
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown.sources._sheet import Cells, Sheet, first_true

_CORNER = re.compile(r"\\(time_period|time)\b", re.IGNORECASE)


def recognises(sheet: Sheet) -> bool:
    return any(_CORNER.search(column) for column in sheet.columns[:30])


def melted(sheet: Sheet) -> Sheet:
    """As SDMX-CSV has it, with a row for each observation, and without the flags that follow the values."""
    # The file has commas between dimensions and tabs between periods, and may have been split at either.
    columns = [part for name in sheet.columns for part in _split(sheet, name, sheet.table[name], "\t")]
    corner = next(at for at, (name, _) in enumerate(columns) if _CORNER.search(name))
    dimensions = [
        part
        for name, cells in columns[: corner + 1]
        for part in _split(sheet, _CORNER.sub("", name), cells, ",")
    ]
    if not (periods := columns[corner + 1 :]):
        raise sheet.refuse("it has no column for any period. Check the download.")

    cells = pa.chunked_array(
        [chunk for _, each in periods for chunk in each.cast(pa.string()).chunks], pa.string()
    )
    is_given = pc.invert(pc.starts_with(cells, ":")).fill_null(False)
    kept, height = np.array(is_given), len(sheet.table)
    kept[:: max(height, 1)] = True  # one row stays whole, to show which periods the file spans
    period, row = np.divmod(np.flatnonzero(kept), max(height, 1))
    cells = cells.filter(kept)
    unflagged = pc.ascii_rtrim(cells, string.ascii_letters + "@ ")
    values = pc.if_else(is_given.filter(kept), pc.if_else(pc.equal(unflagged, ""), cells, unflagged), None)

    table = {name: each.combine_chunks().dictionary_encode().take(row) for name, each in dimensions}
    table |= {"TIME_PERIOD": pa.DictionaryArray.from_arrays(period, [name for name, _ in periods])}
    numbers = np.arange(height) + 1 if sheet.rows is None else np.asarray(sheet.rows)
    return replace(
        sheet, table=pa.table(table | {"OBS_VALUE": values}), rows=numbers[row], typed=False, memo={}
    )


def _split(sheet: Sheet, header: str, cells: Cells, mark: str) -> list[tuple[str, Cells]]:
    if mark not in header:
        return [(header, cells)]
    names, parts = header.split(mark), pc.split_pattern(cells.cast(pa.string()), mark)
    if (position := first_true(pc.not_equal(pc.list_value_length(parts), len(names)))) is not None:
        raise sheet.refuse(
            f"{sheet.where(position)} has {cells[position].as_py()!r:.80} under {header!r:.80}, "
            f"which names {len(names)} cells. Complete or remove that row."
        )
    return [
        (name.strip(), pc.ascii_trim_whitespace(pc.list_element(parts, at))) for at, name in enumerate(names)
    ]
