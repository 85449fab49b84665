"""From a stream of Arrow batches to sheets, so that a query or a table may exceed memory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from asknown.sources._frames import MaySplit, read_frame
from asknown.sources._sheet import Sheet

PART_BYTES = 16 * 2**20


def read_stream(tables: Iterable[pa.Table], blank: Sheet, may_split: MaySplit) -> Iterator[Sheet]:
    """The stream holds at least one table, if only an empty one. It is read whole if the layout needs that."""
    waiting: list[pa.Table] = []
    size, first, splits = 0, 1, None

    def sheet() -> Sheet:
        table = pa.concat_tables(waiting, promote_options="permissive") if len(waiting) > 1 else waiting[0]
        return read_frame(table, replace(blank, rows=range(first, first + len(table)), memo={}))

    for table in tables:
        if size > PART_BYTES and splits is not False:
            part = sheet()
            if splits := splits or may_split(part):
                yield part
                waiting, size, first = [], 0, first + len(part.table)
        waiting.append(table)
        size += table.get_total_buffer_size()
    yield sheet()


def arrow_tables(stream: pa.RecordBatchReader) -> Iterator[pa.Table]:
    yield stream.schema.empty_table()
    for batch in stream:
        yield pa.Table.from_batches([batch])
