"""A range of a dataset's entities as an Arrow table: as it stood at a release time, or every change up to then."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from asknown._storage.arrays import starts, successors
from asknown._storage.columns import changes, integers, plain
from asknown._storage.dataset import Dataset
from asknown._storage.keys import KeyRange
from asknown._storage.layout import TEXT_KEY
from asknown._storage.sorted_files import SortedFiles
from asknown._storage.sorting import sort_order
from asknown._time.times import Array


def schema(dataset: Dataset, *, history: bool) -> pa.Schema:
    """The columns that users see, in their order."""
    layout = dataset.files.layout
    names = [name for name in layout.cell if name != "observed_at"]
    names += ["observed_at"] if dataset.spec.observed_by else []
    names += ["released_at", "superseded_at"] if history else []
    types = {**layout.types, "superseded_at": layout.types["released_at"]}
    return pa.schema(
        (name, pa.string() if types[name] == TEXT_KEY else types[name])
        for name in (*names, *dataset.manifest.columns)
    )


def released_by(dataset: Dataset, time: int) -> SortedFiles:
    """The files that hold anything that was out by this release time."""
    return dataset.files.only(file for file in dataset.files.entries if file.released[0] <= time)


def vintage(files: SortedFiles, span: KeyRange, time: int, names: Collection[str]) -> pa.Table:
    """These columns of the rows that stood at this release time. An entity's events are in order of time."""
    layout = files.layout
    wanted = {*names} if {*names} & {*layout.witnesses} else {*names, *layout.witnesses[:1]}
    table = files.read(span, [name for name in layout.values if name in wanted])
    is_out = integers(table["released_at"]) <= time
    stands = is_out.copy()
    stands[:-1] &= _cell_starts(files, table)[1:] | ~is_out[1:]
    present = layout.present(table)
    if (stands & ~present).any() and not wanted.issuperset(layout.witnesses):
        # Only the other columns can tell whether a row that is null in these was withdrawn.
        return vintage(files, span, time, {*names, *layout.witnesses}).select(list(names))
    rows = np.flatnonzero(stands & present)
    if "observed_at" in layout.values:
        place = [integers(table[name].take(rows)) for name in (*layout.keys, "observed_at")]
        rows = rows[sort_order(place, len(rows))]
    return _shown(table, names, rows)


def history(files: SortedFiles, span: KeyRange, time: int, names: Collection[str]) -> pa.Table:
    """These columns of the rows that changed their cell by this release time."""
    table = files.read(span)
    release, first = integers(table["released_at"]), _cell_starts(files, table)
    rows = np.flatnonzero(changes(table.select(files.layout.values).columns, first) & (release <= time))
    never = np.iinfo(release.dtype).max
    following = successors(release[rows], starts([np.cumsum(first)[rows]], len(rows)), never)
    superseded_at = pa.array(following, table["released_at"].type, mask=following == never)
    stored = _shown(table, [name for name in names if name != "superseded_at"], rows)
    columns = [superseded_at if name == "superseded_at" else stored[name] for name in names]
    return pa.table(columns, list(names))


def _cell_starts(files: SortedFiles, table: pa.Table) -> Array:
    return starts((integers(table[name]) for name in files.layout.cell), len(table))


def _shown(table: pa.Table, names: Collection[str], rows: Array) -> pa.Table:
    return pa.table([plain(table[name].take(rows)) for name in names], list(names))
