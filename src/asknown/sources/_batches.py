"""Several batches as one, for a reader that must see all their rows together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from asknown._model.batch import Batch, locate
from asknown._storage.columns import plain
from asknown.errors import InputError


def concatenated(batches: Sequence[Batch]) -> Batch:
    """Each row is still named by its own file and place."""
    first, edges = batches[0], np.cumsum([0, *(len(batch.table) for batch in batches)])
    for batch in batches:
        if set(batch.table.column_names) != set(first.table.column_names):
            raise InputError(f"{batch.origin} has other columns than {first.origin}. Load it on its own.")
    tables = [batch.table for batch in batches]
    for name in first.table.column_names:
        if len({table[name].type for table in tables}) > 1:  # only some may have encoded their text
            tables = [t.set_column(t.column_names.index(name), name, plain(t[name])) for t in tables]
    try:
        table = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(f"{first.origin} and the files read with it differ in type ({error}).") from None
    places = [replace(batch, table=pa.table({})) for batch in batches]

    def where(row: int) -> str:
        at = int(np.searchsorted(edges, row, "right")) - 1
        return locate(places[at], int(row - edges[at]))

    return replace(
        first,
        table=table,
        locate=where,
        assumptions=tuple(dict.fromkeys(each for batch in batches for each in batch.assumptions)),
        dropped=tuple(dict.fromkeys(name for batch in batches for name in batch.dropped)),
        stale_at=min(filter(None, (batch.stale_at for batch in batches)), default=None),
    )
