"""Text keys are dictionary-encoded. These keep the work on a dictionary in proportion to the rows that use it."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._storage.columns import Column, whole


def sorted_dictionary(column: Column) -> pa.DictionaryArray:
    """The same values with their dictionary in order, so that no part of them has to sort text again."""
    array = whole(column)
    order = pc.sort_indices(array.dictionary).to_numpy()
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    indices = ranks.take(array.indices.to_numpy())
    return pa.DictionaryArray.from_arrays(indices, array.dictionary.take(order), safe=False)


def trimmed(column: Column) -> pa.DictionaryArray:
    """The same values with a dictionary no longer than they are. Its entries keep their order."""
    array = whole(column)
    if len(array.dictionary) <= len(array):
        return array
    used, indices = np.unique(array.indices.to_numpy(), return_inverse=True)
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), array.dictionary.take(used), safe=False)
