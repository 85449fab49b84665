"""Text keys are dictionary-encoded. These keep the work on a dictionary in proportion to the rows that use it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.arrays import starts
from asknown._storage.columns import ArrowColumn, whole
from asknown._storage.sorting import sort_order
from asknown._time.times import Array


def sorted_dictionary(column: ArrowColumn) -> pa.DictionaryArray:
    """The same values with their dictionary in order, so that no part of them has to sort text again."""
    array = whole(column)
    order = _text_order(array.dictionary)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    indices = ranks.take(array.indices.to_numpy())
    return pa.DictionaryArray.from_arrays(indices, array.dictionary.take(order), safe=False)


def _text_order(words: pa.Array) -> Array:
    """Sorts by the first eight bytes as a number, which stays in the processor's cache, and then settles ties."""
    heads = pc.ascii_rpad(pc.binary_slice(words.view(pa.binary()), 0, 8).view(pa.string()), 8, "\0")
    numbers = np.frombuffer(heads.buffers()[2] or b"", ">u8", len(words))
    numbers = (numbers >> np.uint64(1)).astype(np.int64)
    order = sort_order([numbers], len(words))
    is_first = starts([numbers.take(order)], len(words))
    tied = np.flatnonzero(~(is_first & np.roll(is_first, -1)))
    order[tied] = order[tied][pc.sort_indices(words.take(order[tied])).to_numpy()]
    return order


def trimmed(column: ArrowColumn) -> pa.DictionaryArray:
    """The same values with a dictionary no longer than they are. Its entries keep their order."""
    array = whole(column)
    if len(array.dictionary) <= len(array):
        return array
    used, indices = np.unique(array.indices.to_numpy(), return_inverse=True)
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), array.dictionary.take(used), safe=False)
