"""Writes and reads one sorted Parquet file. A file that fails a checksum never answers."""

import hashlib
import io
import json
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from zlib_ng.zlib_ng import crc32  # zlib's own would take a sixth of a query's time

from asknown._model.manifest import DataFile
from asknown._storage.columns import integers, plain
from asknown._storage.folder import Folder
from asknown._storage.keys import Key, KeyRange, key_at
from asknown._storage.layout import TEXT_KEY, FileLayout
from asknown._storage.sizes import row_bytes, rows_within, text_bytes
from asknown.errors import StoreError

GROUP_ROWS = 65_536
_GROUP_BYTES = 8 * 2**20
# A group of very many columns may be larger, since the footer describes each column of each group.
_GROUP_BYTES_A_COLUMN = 2**16
_SAMPLE_ROWS = 8192
_GROUPS_ENTRY = "asknown.row_groups"
# Parquet's sizes count a repeated text once, and memory holds it for every row.
_TEXT_ENTRY = "asknown.text_bytes"
# Parquet's own checksums leave out the page headers, where one flipped bit can change the values.
_BLOCKS_ENTRY = "asknown.crc32"
_BLOCK_BYTES = 2**15
_CHECKED_BLOCKS = 64


class RowGroup(NamedTuple):
    first: Key
    last: Key
    rows: int


@dataclass(frozen=True)
class Footer:
    metadata: pq.FileMetaData
    groups: list[RowGroup]
    names: frozenset[str]
    crcs: list[int]
    """The CRC-32 of all the bytes before each block, and then of the whole file."""
    text_bytes: dict[str, list[int]]
    """For each column of text values, their total length in each row group."""


def write(
    folder: Folder, layout: FileLayout, tables: Iterable[pa.Table], group_bytes: int | None = None
) -> DataFile | None:
    """Writes a new file from tables that follow one another in sorted order. Gives None if they hold no rows."""
    groups = _regroup(
        tables, layout.keys, group_bytes or max(_GROUP_BYTES, _GROUP_BYTES_A_COLUMN * len(layout.types))
    )
    if (first := next(groups, None)) is None:
        return None
    path = f"{secrets.token_hex(12)}.parquet"
    schema = _unencoded(first).schema
    bounds: list[RowGroup] = []
    text: dict[str, list[int]] = defaultdict(list)
    edges: dict[str, list[int]] = {
        name: [] for name in ("released_at", "observed_at") if name in layout.order
    }
    with folder.create(path) as file:
        sink = _Checksummed(file)
        repeating = [name for name in schema.names if _repeats(first[name])]
        # Ids differ little from their neighbours. As differences they are read several times faster than from LZ4.
        ids = [name for name in layout.cell if layout.types[name] == pa.int64() and name not in repeating]
        with pq.ParquetWriter(
            sink,
            schema,
            compression="lz4",
            use_dictionary=repeating,
            column_encoding=dict.fromkeys(ids, "DELTA_BINARY_PACKED"),
            store_schema=False,
        ) as writer:
            for group in chain([first], groups):
                writer.write_table(_unencoded(group))
                bounds.append(
                    RowGroup(key_at(group, layout.keys, 0), key_at(group, layout.keys, -1), len(group))
                )
                for name, size in text_bytes(group).items():
                    text[name].append(size)
                if sum(sizes[-1] for sizes in text.values()) > _GROUP_BYTES // 2:
                    # Arrow's pool would keep the writer's buffers for long text, and pass a small limit.
                    pa.default_memory_pool().release_unused()
                for name, seen in edges.items():
                    times = integers(group[name])
                    seen += int(times.min()), int(times.max())
            entries = {_GROUPS_ENTRY: bounds, _TEXT_ENTRY: text, _BLOCKS_ENTRY: sink.crcs}
            writer.add_key_value_metadata({name: json.dumps(entry) for name, entry in entries.items()})
            sink.tail = tail = bytearray()
    ranges = {name: (min(seen), max(seen)) for name, seen in edges.items()}
    return DataFile(
        path=path,
        rows=sum(group.rows for group in bounds),
        size=sink.size,
        sha256=sink.digest.hexdigest(),
        footer_sha256=hashlib.sha256(tail[-_footer_size(tail) :]).hexdigest(),
        crc32=sink.crc,
        released=ranges["released_at"],
        observed=ranges.get("observed_at"),
    )


def read_footer(folder: Folder, file: DataFile) -> Footer:
    with opened(folder, file) as source:
        size = min(_footer_size(source.read_at(8, file.size - 8)), file.size)
        content = source.read_at(size, file.size - size)
        if hashlib.sha256(content).hexdigest() != file.footer_sha256:
            raise OSError("its footer fails its checksum")
        metadata = pq.read_metadata(pa.BufferReader(b"PAR1" + content))
    bounds = json.loads(metadata.metadata[_GROUPS_ENTRY.encode()])
    groups = [RowGroup(tuple(first), tuple(last), rows) for first, last, rows in bounds]
    crcs = [*json.loads(metadata.metadata[_BLOCKS_ENTRY.encode()]), file.crc32]
    return Footer(metadata, groups, frozenset(metadata.schema.names), crcs, _read_text_bytes(metadata))


def _read_text_bytes(metadata: pq.FileMetaData) -> dict[str, list[int]]:
    """A file of format 1 has no such entry, so Parquet's own sizes stand in."""
    if (entry := metadata.metadata.get(_TEXT_ENTRY.encode())) is not None:
        return json.loads(entry)
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    return {
        column.name: [group.column(place).total_uncompressed_size for group in groups]
        for place, column in enumerate(metadata.schema)
        if column.physical_type == "BYTE_ARRAY"
    }


def read_groups(
    folder: Folder, file: DataFile, footer: Footer, groups: list[int], layout: FileLayout, names: list[str]
) -> pa.Table:
    stored = [name for name in names if name in footer.names]
    is_alone = threading.current_thread() is threading.main_thread()  # else other ranges fill the cores
    with opened(folder, file) as source:
        _check_blocks(source, file, footer, groups, stored)
        table = pq.ParquetFile(
            source,
            metadata=footer.metadata,
            read_dictionary=[name for name in stored if layout.types[name] == TEXT_KEY],
            pre_buffer=False,
        ).read_row_groups(groups, stored, use_threads=is_alone and folder.is_local)
        if len(table) != sum(footer.groups[group].rows for group in groups):
            raise OSError("rows are missing")
    return layout.conform(table, names)


def _check_blocks(
    source: pa.NativeFile, file: DataFile, footer: Footer, groups: list[int], names: list[str]
) -> None:
    """Checks the blocks that hold these columns of these row groups. Neighbouring blocks are read together."""
    wanted, last = set(names), len(footer.crcs) - 1
    columns = [place for place, name in enumerate(footer.metadata.schema.names) if name in wanted]
    runs: list[list[int]] = []
    for group in map(footer.metadata.row_group, groups):
        for chunk in map(group.column, columns):
            start = chunk.dictionary_page_offset or chunk.data_page_offset
            low = min(start // _BLOCK_BYTES, last - 1)
            high = min((start + chunk.total_compressed_size - 1) // _BLOCK_BYTES + 1, last)
            if runs and runs[-1][0] <= low <= runs[-1][1] and high - runs[-1][0] <= _CHECKED_BLOCKS:
                runs[-1][1] = high
            else:
                runs.append([low, high])
    for low, high in runs:
        start, end = low * _BLOCK_BYTES, file.size if high == last else high * _BLOCK_BYTES
        source.seek(start)
        if crc32(source.read_buffer(end - start), footer.crcs[low]) != footer.crcs[high]:
            raise OSError(f"its bytes {start:,} to {end:,} fail their checksum")


def damaged(place: str, fault: object) -> StoreError:
    return StoreError(f"{place} is damaged: {str(fault).strip()}. Restore it from a copy.")


@contextmanager
def opened(folder: Folder, file: DataFile) -> Iterator[pa.NativeFile]:
    with folder.open(file.path) as source:
        try:
            if source.size() != file.size:
                raise OSError(f"it has {source.size():,} bytes, not {file.size:,}")
            yield source
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise damaged(folder.locate(file.path), error) from error


def _regroup(tables: Iterable[pa.Table], keys: tuple[str, ...], size: int) -> Iterator[pa.Table]:
    """Gives row groups of at most `GROUP_ROWS` rows and `size` bytes.

    A group ends where an entity does, if one is near, so that neighbouring ranges of entities share no group.
    """
    waiting = None
    for table in filter(len, tables):
        waiting = table if waiting is None else pa.concat_tables([waiting, table])
        while len(waiting) > (most := rows_within(row_bytes(waiting[:GROUP_ROWS]), size)):
            following = KeyRange(high=key_at(waiting, keys, most))
            end = following.rows(waiting[:most], keys).stop
            end = end if end > most // 2 else most
            yield waiting[:end]
            waiting = waiting[end:]
    if waiting is not None:
        yield waiting


def _unencoded(table: pa.Table) -> pa.Table:
    """Takes off dictionary encoding, or every row group would carry the dictionary of the whole table."""
    return pa.table([plain(column) for column in table.columns], table.column_names)


def _repeats(column: pa.ChunkedArray) -> bool:
    """Says whether a column repeats enough for a dictionary to make it smaller.

    Even floats may, since a revision of a wide row states its unchanged columns again.
    """
    sample = plain(column[:_SAMPLE_ROWS])
    return len(sample.unique()) <= len(sample) * (0.5 if column.type == pa.float64() else 0.9)


def _footer_size(tail: bytes | bytearray) -> int:
    return int.from_bytes(tail[-8:-4], "little") + 8


class _Checksummed(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.digest = hashlib.sha256()
        self.size = 0
        self.crc = 0
        self.crcs = [0]
        self.tail: bytearray | None = None

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.digest.update(content)
        rest = memoryview(content)
        while rest:
            room = _BLOCK_BYTES - self.size % _BLOCK_BYTES
            part, rest = rest[:room], rest[room:]
            self.crc, self.size = crc32(part, self.crc), self.size + len(part)
            if len(part) == room:
                self.crcs.append(self.crc)
        if self.tail is not None:
            self.tail += content
        return self.file.write(content)
