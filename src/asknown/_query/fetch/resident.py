"""Keeps the row groups that single entities are looked up in, so that the next lookup reads no file."""

from bisect import bisect_right
from collections.abc import Collection

import numpy as np

from asknown._query.fetch import loading
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.readings import Loaded
from asknown._storage.cache import Cache
from asknown._storage.dataset import Dataset
from asknown._storage.keys import Key, KeyRange

_BYTES_AN_ENTITY = 200


def find(cache: Cache, dataset: Dataset, columns: Collection[str] | None, key: Key) -> Loaded:
    """Returns the cells around the entity with this key, and its place among them."""
    spans = cache.get(dataset, lambda: dataset.files.ranges(1), lambda spans: _BYTES_AN_ENTITY * len(spans))
    span = spans[0 if None in key else bisect_right(spans, key, key=lambda span: span.low) - 1]
    cells, places = cache.get(
        (dataset, span),
        lambda: _indexed(dataset, span, columns),
        lambda found: loading.size(found[0]) + _BYTES_AN_ENTITY * len(found[1]),
    )
    return Loaded(cells, np.array([places.get(key, len(cells.entity_rows) - 2)]))


def _indexed(
    dataset: Dataset, span: KeyRange, columns: Collection[str] | None
) -> tuple[Cells, dict[Key, int]]:
    cells = loading.load(dataset, span, columns)
    keys = zip(*(column.to_pylist() for column in cells.entities.columns), strict=True)
    return cells, {key: place for place, key in enumerate(keys if dataset.spec.keys else [()])}
