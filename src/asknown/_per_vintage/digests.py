"""A digest of all that a dataset had published by each release. It tells how far back a backfill reached."""

import hashlib
from functools import partial

import numpy as np
import pyarrow as pa
from pandas.util import hash_array

from asknown._query.values import LARGEST_EXACT, numbers
from asknown._storage.budget import Budget, in_order
from asknown._storage.columns import integers, is_text, whole
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.sorted_files import SortedFiles
from asknown._time.times import Array


def digests(dataset: Dataset, times: Array, budget: Budget) -> Array:
    """For each release time, a number that changes if anything published by then does.

    It is a sum over values, so it stays the same when files are merged or when a later release adds a column.
    """
    releases, sums = dataset.cache.get(
        ("digests", dataset.identity),
        lambda: _running_sums(dataset, budget),
        lambda found: 2 * found[1].nbytes,
    )
    return sums[np.searchsorted(releases, times, "right")]


def _running_sums(dataset: Dataset, budget: Budget) -> tuple[Array, Array]:
    """The release times, and the digest before the first and after each."""
    releases = dataset.releases
    sums = hash_array(releases) + np.uint64(1)
    for files in (dataset.files, dataset.mentions):
        for release, hashes in in_order(
            partial(_rows, files), files.ranges(budget.range_rows(files.width()))
        ):
            np.add.at(sums, np.searchsorted(releases, release), hashes)
    spec = _salt(dataset.name.lower() + dataset.spec.model_dump_json(exclude={"inferred_from"}))
    return releases, np.cumsum(np.append(spec, sums))


def _rows(files: SortedFiles, span: KeyRange) -> tuple[Array, Array]:
    """Each row's release, and a hash of the row."""
    table = files.read(span)
    total, folded = np.zeros(len(table), np.uint64), np.empty(len(table), np.uint64)
    for name in (*files.layout.order, *files.layout.values):
        words = _words(whole(table[name]))
        np.right_shift(words, np.uint64(32), out=folded)  # Round floats differ only in their high bits.
        folded ^= words
        folded *= _salt(name)
        total += folded
    return integers(table["released_at"]), hash_array(total)


def _words(array: pa.Array) -> Array:
    """64 bits for each value. A null is 0, and an integer is the float to which a later release may widen it."""
    if is_text(array):
        text = whole(array.dictionary_encode())
        hashes = np.append(hash_array(text.dictionary.to_numpy(zero_copy_only=False)), np.uint64(0))
        return hashes[text.indices.fill_null(-1).to_numpy()]
    words = numbers(array).view(np.uint64) ^ np.float64(np.nan).view(np.uint64)
    if array.type == pa.int64():
        exact = array.fill_null(0).to_numpy()
        words += hash_array(np.where(np.abs(exact) > LARGEST_EXACT, exact, 0))
    return words


def _salt(text: str) -> np.uint64:
    """It is odd, so that multiplying by it loses nothing."""
    return np.uint64(int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) | 1)
