"""Sorting, matching and searching columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.budget import cores, in_chunks, in_order
from asknown._time.times import Array

Column: TypeAlias = pa.Array | pa.ChunkedArray

_MANY_RUNS = 1000
_THREADED_SORT = 2**18


def whole(column: Column) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def plain(column: Column) -> Column:
    """Without dictionary encoding."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def integers(column: Column) -> Array:
    """Integers that sort as the column does. It holds no nulls."""
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        column = column.dictionary_encode()
    if pa.types.is_dictionary(column.type):
        array = whole(column)
        ranks = pc.rank(array.dictionary, tiebreaker="dense").to_numpy().astype(np.int32)
        indices = array.indices.to_numpy()
        return indices if np.array_equal(ranks, np.arange(1, len(ranks) + 1)) else ranks.take(indices)
    dtype = np.dtype(f"i{column.type.byte_width}")
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    parts = [chunk.view(pa.from_numpy_dtype(dtype)).to_numpy() for chunk in chunks]
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, dtype), *parts])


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
        fields.append(_Field(column, low, bits - kept, kept, free))
    packed, order = np.empty(length, np.int64), np.empty(length, np.int64)
    ordered = [np.empty(length, column.dtype) for column in columns]

    def pack(part: slice) -> None:
        packed[part] = np.arange(part.start, part.stop)
        for field in (field for field in fields if field.kept):
            packed[part] |= field.packed(part)

    def unpack(part: slice) -> None:
        np.bitwise_and(packed[part], (1 << row_bits) - 1, out=order[part])
        for field, column in zip(fields, ordered, strict=True):
            column[part] = field.column.take(order[part]) if field.dropped else field.unpacked(packed[part])

    in_chunks(pack, length)
    _sort(packed, cores())
    in_chunks(unpack, length)
    if any(field.dropped for field in fields):
        distinct = starts([packed >> row_bits], length)
        tied = np.flatnonzero(~(distinct & np.roll(distinct, -1)))
        settled = tied[sort_order([column[tied] for column in ordered], len(tied))]
        for column in (order, *ordered):
            column[tied] = column[settled]
    return ordered, order


class _Field(NamedTuple):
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
    return table.take(sort_order([integers(table[name]) for name in names], len(table)))


def distinct(table: pa.Table) -> pa.Table:
    """Its different rows, in order."""
    table = sort_by(table, table.column_names)
    return table.filter(starts(map(integers, table.columns), len(table)))


def starts(columns: Iterable[Array], length: int) -> Array:
    """Which rows differ from the row before. The first does."""
    different = np.zeros(length, bool)
    different[:1] = True
    for number, column in enumerate(columns):
        if number:
            different[1:] |= column[1:] != column[:-1]
        else:
            np.not_equal(column[1:], column[:-1], out=different[1:])
    return different


def numbered(opens: Array) -> Array:
    """Which group each row is in, given the rows that open one."""
    numbers = opens.astype(np.int64)
    numbers[:1] = 0
    return np.cumsum(numbers, out=numbers)


def differ(left: Iterable[Column], right: Iterable[Column], length: int) -> Array:
    """Row by row, where a null equals a null."""
    different = np.zeros(length, bool)
    for one, other in zip(left, right, strict=True):
        unequal = pc.not_equal(one, other)
        if unequal.null_count:
            unequal = pc.coalesce(unequal, pc.xor(one.is_null(), other.is_null()))
        different |= unequal.to_numpy(zero_copy_only=False)
    return different


def bits(array: pa.Array, buffer: int) -> Array:
    """Buffer 0 says which values are valid; buffer 1 holds those of a boolean array."""
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    return np.unpackbits(packed, count=array.offset % 8 + len(array), bitorder="little")[
        array.offset % 8 :
    ].view(bool)


def has_value(columns: Iterable[Column], length: int) -> Array:
    """Which rows are not null in every column."""
    found = np.zeros(length, bool)
    for column in columns:
        if not column.null_count:
            return np.ones(length, bool)
        found |= bits(whole(column), 0)
    return found


def changes(columns: Sequence[Column], first: Array) -> Array:
    """Which rows change their cell. `first` marks each cell's first row, which does if it has a value."""
    changed = has_value(columns, len(first))
    if not first.all():
        later = differ((c[1:] for c in columns), (c[:-1] for c in columns), len(first) - 1)
        changed[1:] = (changed[1:] & first[1:]) | (later & ~first[1:])
    return changed


def successors(values: Array, first: Array, none: int) -> Array:
    """Each row's next value in its group, or `none`."""
    following = np.empty_like(values)
    following[:-1] = values[1:]
    following[np.flatnonzero(first) - 1] = none
    return following


def match(wanted: Sequence[Column], known: Sequence[Column], length: int) -> Array:
    """Where each wanted row is among the known ones, which are distinct; -1 if it is not."""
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
        opens = starts([ordered := own.take(order)], len(own))
        found = np.searchsorted(ordered[opens], sought)
        found[ordered[opens].take(found, mode="clip") != sought] = -1
        own[order] = np.cumsum(opens) - 1
    return np.where(found < 0, -1, order.take(found))


def _index_in(values: Column, among: Column) -> Array:
    return pc.index_in(plain(values), whole(plain(among))).fill_null(-1).to_numpy().astype(np.int64)


def last_at_most(values: Array, low: Array, high: Array, limit: Array) -> Array:
    """For each sorted run `values[low:high]`, the last index whose value is at most `limit`, or low - 1."""
    found, last = low - 1, high - 1
    widths = last - found
    powers = int(widths.max(initial=0)).bit_length()
    if len(widths) > _MANY_RUNS and (usual := int(2 * widths.mean()).bit_length()) < powers - 1:
        # Only the few long runs take the long steps.
        long = np.flatnonzero(widths >= 1 << usual)
        found[long] = last_at_most(values, low[long], high[long], limit[long])
        powers = usual
    for power in reversed(range(powers)):
        probe = found + (1 << power)
        np.minimum(probe, last, out=probe)
        passed = values.take(probe) <= limit
        probe -= found
        probe *= passed  # a mask would branch, which takes twice as long
        found += probe
    return found


def ranges(first: Array, counts: Array) -> Array:
    """`first[i] : first[i] + counts[i]` for each i, end to end."""
    numbers = np.repeat(first - (np.cumsum(counts) - counts), counts)
    numbers += np.arange(len(numbers))
    return numbers


def spread(first: Array, counts: Array) -> tuple[Array, Array]:
    """The ranges, and which i each element came from."""
    return ranges(first, counts), np.repeat(np.arange(len(counts)), counts)


def slices(sizes: Array, budget: int) -> Iterator[slice]:
    """Consecutive groups of items whose sizes add up to about `budget`."""
    edges = np.flatnonzero(starts([(np.cumsum(sizes) - sizes) // budget], len(sizes))).tolist()
    return map(slice, edges, [*edges[1:], len(sizes)])


def never_falls(values: Array, offsets: Array) -> bool:
    """Within any group `offsets[i]:offsets[i + 1]`."""
    falls = values[1:] < values[:-1]
    falls[offsets[(offsets > 0) & (offsets < len(values))] - 1] = False
    return not falls.any()


def running(extreme: np.ufunc, values: Array, offsets: Array) -> Array:
    """For each group `offsets[i]:offsets[i + 1]`, the maximum so far or the minimum from here to its end."""
    if never_falls(values, offsets):
        return values
    way, counts = slice(None, None, 1 if extreme is np.maximum else -1), np.diff(offsets)
    if values.dtype == np.int32:
        raised = np.repeat(np.arange(len(counts)) << 32, counts)
        raised += values
        extreme.accumulate(raised[way], out=raised[way])
        return raised.astype(np.int32)  # drops the group's bits
    if values.dtype == np.int64 and (span := int(values.max()) - int(values.min()) + 1) * len(counts) < 2**62:
        floors = np.repeat(np.arange(len(counts)) * span, counts)
        return extreme.accumulate((floors + values)[way])[way] - floors
    pairs = np.empty(len(values), np.complex128)  # complex numbers compare by their real part first
    pairs.real, pairs.imag = np.repeat(np.arange(len(counts)), counts), values
    return extreme.accumulate(pairs[way]).imag[way].astype(values.dtype)
