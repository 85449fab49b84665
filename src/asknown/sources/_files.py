"""From a path, a glob, a folder or a table to the sheets that it holds."""

import glob
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from asknown.errors import InputError
from asknown.sources._archives import GzipError, check_zip, gunzip
from asknown.sources._csv import read_csv
from asknown.sources._frames import MaySplit, is_frame, never, read_frame, read_parquet
from asknown.sources._json import read_json, read_json_lines
from asknown.sources._lake import current_rows, whole_tables
from asknown.sources._sheet import Sheet, plain
from asknown.sources._workbook import read_workbook

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson")
_DATA = (".csv", ".tsv", ".txt", ".json", ".zip", ".gz", *_WORKBOOKS, *_PARQUET, *_JSON_LINES)


@dataclass(frozen=True)
class Files:
    root: Path
    """The folder that was named outright. Those below it may be partitions."""
    paths: list[Path]


def open_sheets(source: Any, blank: Sheet, may_split: MaySplit = never) -> Iterator[Sheet]:
    """`blank` carries the request and the options."""
    if is_frame(source):
        yield read_frame(source, blank)
    elif hasattr(source, "open_sheets"):  # a query, or one version of a table
        yield from source.open_sheets(blank, may_split)
    elif isinstance(source, list | tuple) and source:
        for part in source:
            yield from open_sheets(part, blank, may_split)
    elif isinstance(source, str | os.PathLike):
        yield from open_sheets(find_files(source), blank, may_split)
    elif isinstance(source, Files):
        for path in source.paths:
            for sheet in _open(replace(blank, origin=str(path), path=path, memo={}), path, may_split):
                yield _with_partitions(sheet, path.parent.parts[len(source.root.parts) :])
    else:
        raise InputError(
            f"Cannot read {repr(source)[:80]}. A source is a path, a glob, a folder, a list of paths, "
            "a pandas, Polars or Arrow table, or a reader from ak.sources."
        )


def find_files(pattern: str | os.PathLike[str]) -> Files:
    path = Path(pattern).expanduser()
    if os.path.isfile(path):
        return Files(path.parent, whole_tables([path], []))
    root = next((folder for folder in (path, *path.parents) if os.path.isdir(folder)), Path())
    matches = [
        root / found for found in glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)
    ]
    files = {match for match in matches if match.is_file() and _is_data(PurePath(match.name))}
    for folder in filter(Path.is_dir, matches):
        inside = (file for file in folder.rglob("*") if file.suffix.lower() in _DATA and file.is_file())
        files.update(file for file in inside if _is_data(file.relative_to(folder)))
    if not files:
        raise InputError(
            f"No data file matches {os.fspath(pattern)!r}. Give a file, a glob, or a folder with files "
            f"that end in {', '.join(_DATA)}."
        )
    return Files(root, whole_tables(files, matches))


def _is_data(path: PurePath) -> bool:
    """Not a README, nor one of the working files that spreadsheets, Spark and macOS leave about."""
    return not _is_readme(path) and not any(part.startswith((".", "_", "~$")) for part in path.parts)


def _is_readme(path: PurePath) -> bool:
    return path.stem.lower().endswith("readme")


def _open(sheet: Sheet, path: Path, may_split: MaySplit) -> Iterator[Sheet]:
    with _reporting(sheet):
        if path.is_dir():
            yield from current_rows(path, sheet, may_split)
        elif path.suffix.lower() in _PARQUET:
            yield from read_parquet(path, sheet, may_split)
        else:
            yield from _decode(path.read_bytes(), path, replace(sheet, notes=_unzipped_readme(path)))


def open_bytes(data: bytes, name: PurePath, sheet: Sheet) -> Iterator[Sheet]:
    """A file that is not on the disk."""
    with _reporting(sheet):
        yield from _decode(data, name, sheet)


@contextmanager
def _reporting(sheet: Sheet) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, GzipError) as error:
        raise sheet.refuse(f"{error}. Check that the file is whole and may be read.") from error


def _decode(data: bytes, name: PurePath, sheet: Sheet) -> Iterator[Sheet]:
    suffix = name.suffix.lower()
    if suffix in (".zip", *_WORKBOOKS):
        check_zip(data, sheet)
    if suffix == ".gz":
        yield from _unpacked(gunzip(data, sheet), name.with_suffix(""), sheet)
    elif suffix == ".zip":
        yield from _unzip(data, sheet)
    elif suffix in _WORKBOOKS:
        yield from read_workbook(data, sheet)
    elif suffix in _PARQUET:
        yield from read_parquet(pa.BufferReader(data), sheet)
    elif suffix in _JSON_LINES:
        yield read_json_lines(data, sheet)
    elif suffix == ".json":
        yield read_json(data, sheet)
    else:
        yield read_csv(data, sheet)


def _unpacked(data: bytes, name: PurePath, sheet: Sheet) -> Iterator[Sheet]:
    if name.suffix.lower() in (".zip", ".gz"):
        raise sheet.refuse(
            f"it holds another archive, {name.name}, and only one is opened. Unpack the outer one."
        )
    return _decode(data, name, sheet)


def _unzip(data: bytes, sheet: Sheet) -> Iterator[Sheet]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: PurePath(name) for name in sorted(archive.namelist())}

        def read(name: str) -> bytes:
            try:
                return archive.read(name)
            except RuntimeError as error:  # a password, or the compression that Windows gives large files
                raise sheet.refuse(f"{error}. Unpack it yourself.") from error

        readme = b"\n".join(read(name) for name, path in members.items() if _is_readme(path))
        tables = [name for name, path in members.items() if path.suffix.lower() in _DATA and _is_data(path)]
        if not tables:
            raise sheet.refuse("the archive holds no data file. Check the download.")
        for name in tables:
            # A lone member goes by the archive's name, which is the one that the user knows.
            origin = sheet.origin if len(tables) == 1 else f"{sheet.origin}/{name}"
            member = replace(sheet, origin=origin, path=Path(sheet.origin, name), memo={})
            yield from _unpacked(read(name), members[name], replace(member, notes=readme.decode("latin-1")))


def _unzipped_readme(path: Path) -> str:
    """A README beside a file describes it only if the folder holds nothing else."""
    others = []
    with os.scandir(path.parent) as entries:
        for entry in entries:
            if entry.name != path.name and not entry.name.startswith("."):
                others.append(Path(entry.path))
            if len(others) > 1:
                return ""
    return "".join(other.read_text("latin-1") for other in others if _is_readme(other) and other.is_file())


def _with_partitions(sheet: Sheet, folders: tuple[str, ...]) -> Sheet:
    """A folder such as `as_of=2025-01-08/` is a column of the files in it."""
    table = sheet.table
    for folder in folders:
        if (match := re.fullmatch(r"(\w+)=(.*)", folder)) and not sheet.find(plain(match[1])):
            value = None if match[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(match[2])
            table = table.append_column(match[1], pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return sheet if table is sheet.table else replace(sheet, table=table, is_partition=True)
