"""A file of decisions: `decided_at`, the entity keys and any other columns."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from asknown._model.batch import Request
from asknown.sources import _cells
from asknown.sources._dates import clock
from asknown.sources._files import open_sheets
from asknown.sources._options import Options, checked
from asknown.sources._sheet import Sheet


def read_decisions(source: Any, key_types: Mapping[str, str], options: Options | None = None) -> pa.Table:
    """A text file's keys are read at the types that they have in the store."""
    blank = Sheet(Request(tuple(key_types), types=key_types), checked(options or {}))
    tables = [_read(sheet) for sheet in open_sheets(source, blank)]
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise blank.refuse(
            f"the files of decisions differ in their columns ({error}). Make them alike."
        ) from None


def _read(sheet: Sheet) -> pa.Table:
    decided_at = sheet.require("decided_at")
    columns = {}
    for column in sheet.columns:
        if column == decided_at:
            columns["decided_at"] = clock(sheet, column)
        elif (name := sheet.our_name(column)) in sheet.request.types:
            columns[name] = _cells.key(sheet, column)
        else:
            columns[column] = _cells.values(sheet, column)
    return pa.table(columns)
