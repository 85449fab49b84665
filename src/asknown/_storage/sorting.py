"""Sorting and matching by several columns."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.arrays import group_ids, starts
from asknown._storage.budget import cores, in_chunks, in_order
from asknown._storage.columns import ArrowColumn, integers, plain, whole
from asknown._time.times import Array

_THREADED_SORT = 2**18


def is_sorted(columns: Iterable[Array]) -> bool:
    tied = None
    for column in columns:
        falls, same = column[1:] < column[:-1], column[1:] == column[:-1]
        if (falls if tied is None else falls & tied).any():
            return False
        tied = same if tied is None else same & tied
    return True


def sort_order(columns: Sequence[Array], length: int) -> Array:
    """The stable order by these columns, first column first.

    Sorting values is several times faster than an argsort, so each pass packs as many bits of the
    columns as fit above the row number. Bits that do not fit get another pass.
    """
    if is_sorted(columns):
        return np.arange(length)
    while is_sorted(columns[-1:]):  # a stable sort keeps that order, as for rows that came release by release
        columns = columns[:-1]
    rows = np.arange(length, dtype=np.uint64)
    row_bits = length.bit_length()
    order = None
    for packed in _packed(columns, row_bits):
        if order is not None:
            packed = packed.take(order)
        if (packed[:-1] <= packed[1:]).all():
            continue
        packed |= rows
        packed.sort()
        packed &= np.uint64((1 << row_bits) - 1)
        order = packed.view(np.int64) if order is None else order.take(packed.view(np.int64))
    return rows.view(np.int64) if order is None else order


def sorted_with_order(columns: Sequence[Array], length: int) -> tuple[list[Array], Array]:
    """The columns in their stable order, and that order, on all cores.

    One sort orders as many leading bits as fit above the row number. Columns that fit whole are unpacked from
    it, which is faster than gathering them.
    """
    row_bits = length.bit_length()
    free, fields = 63, []
    for column in columns:
        low = int(column.min()) if length else 0
        bits = (int(column.max(initial=low)) - low).bit_length()
        kept = min(bits, free - row_bits)
        free -= kept
        fields.append(_PackedBits(column, low, bits - kept, kept, free))
    packed = np.empty(length, np.int64)
    ordered = [np.empty(length, column.dtype) for column in columns]

    def pack(part: slice) -> None:
        packed[part] = np.arange(part.start, part.stop)
        for field in (field for field in fields if field.kept):
            packed[part] |= field.packed(part)

    def unpack(part: slice) -> None:
        """Leaves only the row numbers."""
        rows = packed[part] & ((1 << row_bits) - 1)
        for field, column in zip(fields, ordered, strict=True):
            column[part] = field.column.take(rows) if field.dropped else field.unpacked(packed[part])
        packed[part] = rows

    in_chunks(pack, length)
    _sort(packed, cores())
    distinct = starts([packed >> row_bits], length) if any(field.dropped for field in fields) else None
    in_chunks(unpack, length)
    if distinct is not None:
        tied = np.flatnonzero(~(distinct & np.roll(distinct, -1)))
        settled = tied[sort_order([column[tied] for column in ordered], len(tied))]
        for column in (packed, *ordered):
            column[tied] = column[settled]
    return ordered, packed


class _PackedBits(NamedTuple):
    """A column's bits in a packed integer."""

    column: Array
    low: int
    dropped: int
    kept: int
    shift: int

    def packed(self, part: slice) -> Array:
        digits = np.subtract(self.column[part], self.low, dtype=np.int64).view(np.uint64)
        if self.dropped:
            digits >>= np.uint64(self.dropped)
        digits <<= np.uint64(self.shift)
        return digits.view(np.int64)

    def unpacked(self, packed: Array) -> Array:
        digits = packed >> self.shift
        digits &= (1 << self.kept) - 1
        digits += self.low
        return digits


def _sort(values: Array, threads: int) -> None:
    if threads < 2 or len(values) < _THREADED_SORT:
        if not (values[:-1] <= values[1:]).all():
            values.sort()
        return
    middle = len(values) // 2
    values.partition(middle)
    list(in_order(lambda half: _sort(half, threads // 2), [values[:middle], values[middle:]]))


def _packed(columns: Sequence[Array], row_bits: int) -> Iterator[Array]:
    packed, used = None, row_bits
    for column in reversed(columns):
        low = int(column.min())
        bits = (int(column.max()) - low).bit_length()
        done = 0
        while done < bits:
            digits = np.subtract(column, low, dtype=np.int64).view(np.uint64)
            if done:
                digits >>= np.uint64(done)
            digits <<= np.uint64(used)
            packed = digits if packed is None else np.bitwise_or(packed, digits, out=packed)
            taken = min(bits - done, 64 - used)
            done, used = done + taken, used + taken
            if used == 64:
                yield packed
                packed, used = None, row_bits
    if packed is not None:
        yield packed


def sort_by(table: pa.Table, names: Iterable[str]) -> pa.Table:
    table = table.combine_chunks()
    columns = [integers(table[name]) for name in names]
    return table if is_sorted(columns) else table.take(sort_order(columns, len(table)))


def distinct(table: pa.Table) -> pa.Table:
    """Gives the table's distinct rows, in order."""
    return _without_runs(sort_by(_without_runs(table), table.column_names))


def _without_runs(table: pa.Table) -> pa.Table:
    """Leaves out each row that equals the one before it."""
    return table.filter(starts(map(integers, table.columns), len(table)))


def match(wanted: Sequence[ArrowColumn], known: Sequence[ArrowColumn], length: int) -> Array:
    """Gives the index of each wanted row among the known rows, which are distinct, or -1 if it is not there."""
    if len(known) == 1:
        return _index_in(wanted[0], known[0])
    if not known:
        return np.zeros(length, np.int64)
    if not len(known[0]):
        return np.full(length, -1)
    found, own = np.zeros(length, np.int64), np.zeros(len(known[0]), np.int64)
    for seek, have in zip(wanted, known, strict=True):
        values = plain(have).unique().sort()
        codes, own = _index_in(seek, values), own * len(values) + _index_in(have, values)
        sought = np.where((found < 0) | (codes < 0), -1, found * len(values) + codes)
        # Each combination so far is numbered by its rank, so that the next product cannot overflow.
        order = sort_order([own], len(own))
        is_start = starts([ordered := own.take(order)], len(own))
        found = np.searchsorted(ordered[is_start], sought)
        found[ordered[is_start].take(found, mode="clip") != sought] = -1
        own[order] = group_ids(is_start)
    return np.where(found < 0, -1, order.take(found))


def _index_in(values: ArrowColumn, among: ArrowColumn) -> Array:
    """Hashing all that is known would cost more than searching it for a few values, if it is in order."""
    if values.type == among.type == pa.int64() and len(values) < len(among):
        if not (values.null_count or among.null_count) and is_sorted([known := integers(among)]):
            found = np.searchsorted(known, wanted := integers(values))
            return np.where(known.take(found, mode="clip") == wanted, found, -1)
    return pc.index_in(plain(values), whole(plain(among))).fill_null(-1).to_numpy().astype(np.int64)
