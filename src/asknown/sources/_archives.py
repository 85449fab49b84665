"""Packed files are measured before they are unpacked, since they are then read whole."""

import fnmatch
import io
import re
import zipfile
from functools import reduce

from zlib_ng import gzip_ng, zlib_ng

from asknown.sources._sheet import Sheet

MAX_UNPACKED = 2 * 10**9
_SMALL_SHEET = 2 * 10**6
_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>/]*><[fvi]')
GzipError: type[Exception] = zlib_ng.error  # type: ignore[assignment]  # its stub says an instance


def gunzip(data: bytes, sheet: Sheet) -> bytes:
    with gzip_ng.open(io.BytesIO(data)) as file:
        size = 0  # its own record of its size cannot be trusted
        while part := file.read(2**20):
            _refuse_past_limit(size := size + len(part), sheet)
    return gzip_ng.decompress(data)


def check_zip(data: bytes, sheet: Sheet) -> None:
    """Workbooks are zip files too, but for the oldest kind."""
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _refuse_past_limit(sum(member.file_size for member in archive.infolist()), sheet)
            for name in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
                _refuse_strays(archive.read(name), sheet)


def _refuse_strays(xml: bytes, sheet: Sheet) -> None:
    """A sheet is unpacked to a full rectangle, which one far cell can make gigabytes large."""
    if (declared := _CORNER.search(xml[:4096])) and _area(declared[1], int(declared[2])) <= _SMALL_SHEET:
        return
    cells = _FILLED_CELL.findall(xml)  # the declared corner also counts cells that are only formatted
    columns, rows = {column for column, _ in cells}, set(map(int, {row for _, row in cells}))
    last = max(columns, key=lambda column: (len(column), column), default=b"")
    if _area(last, max(rows, default=0)) > max(_SMALL_SHEET, 10 * len(columns) * len(rows)):
        raise sheet.refuse(
            f"a sheet reaches to {last.decode()}{max(rows)}, and nearly all of that is empty. Delete the "
            "stray cells far from its table (Ctrl+End finds them), or save the table as CSV."
        )


def _area(column: bytes, row: int) -> int:
    return row * reduce(lambda number, letter: 26 * number + letter - ord("@"), column, 0)


def _refuse_past_limit(size: int, sheet: Sheet) -> None:
    if size > MAX_UNPACKED:
        raise sheet.refuse(
            f"it unpacks to more than the limit of {MAX_UNPACKED / 1e9:g} GB. Unpack it yourself, or convert it "
            "to Parquet, which is read in parts."
        )
