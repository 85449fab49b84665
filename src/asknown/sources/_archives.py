"""Packed files are measured before they are unpacked, since they are then read whole."""

from __future__ import annotations

import io
import zipfile

from zlib_ng import gzip_ng, zlib_ng

from asknown.sources._sheet import Sheet

MAX_UNPACKED = 2 * 10**9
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


def _refuse_past_limit(size: int, sheet: Sheet) -> None:
    if size > MAX_UNPACKED:
        raise sheet.refuse(
            f"it unpacks to more than the limit of {MAX_UNPACKED / 1e9:g} GB. Unpack it yourself, or convert it "
            "to Parquet, which is read in parts."
        )
