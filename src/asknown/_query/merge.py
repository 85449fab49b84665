"""Puts a job's answers back in the order of its rows."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from asknown._query.job import Job, Pass
from asknown._query.rows import Rows
from asknown._query.search import Marks
from asknown._query.values import ARROW_TYPES, Columns, Thin, Typed, Values, concatenate, to_arrow
from asknown._storage.arrays import numbered
from asknown._storage.budget import in_chunks
from asknown._storage.columns import whole
from asknown._storage.sorting import sort_order
from asknown._time.times import Array
from asknown.errors import StoreError

Index = Callable[[slice], Array]
"""For some of the rows as they were given, where each has its value."""


def collect(job: Job, rows: Rows, executor: Executor | None = None) -> Columns:
    """All the answers, in memory."""
    found: dict[str, Values] = {}
    for work in job.passes(rows) if rows.length else ():
        found |= _collect_pass(work, executor)
    return {name: Typed(found.get(name, _nothing(o.type)), o.type) for name, o in job.outputs.items()}


def stream(job: Job, rows: Rows, executor: Executor | None = None) -> Iterator[tuple[slice, Columns]]:
    """The answers for consecutive rows. Those that do not fit the budget wait on disk."""
    step = max(job.budget.held_bytes // (32 * max(len(job.outputs), 1)), rows.length // 1000 + 1)
    if rows.length <= 4 * step or not job.outputs:
        yield slice(0, rows.length), collect(job, rows, executor)
        return
    edges = [*range(0, rows.length, step), rows.length]
    try:
        with tempfile.TemporaryDirectory(prefix="asknown-") as scratch:
            spilled = [
                _spill(work, edges, Path(scratch, str(number)), executor)
                for number, work in enumerate(job.passes(rows))
            ]
            for bucket, (low, high) in enumerate(pairwise(edges)):
                found = {
                    name: values for paths in spilled for name, values in _restore(paths, bucket).items()
                }
                yield slice(low, high), {name: Typed(found[name], o.type) for name, o in job.outputs.items()}
    except OSError as error:
        raise StoreError(
            f"Could not spill to {tempfile.gettempdir()}: {error}. Set TMPDIR to a larger disk."
        ) from error


def _collect_pass(work: Pass, executor: Executor | None) -> dict[str, Values]:
    gathered = {name: _Gathered(work.order.length, output.type) for name, output in work.job.outputs.items()}
    for piece in work.run(executor):
        for name, block in piece.columns.items():
            gathered[name].append(block)
    sharing: dict[tuple[int, ...], list[str]] = {}
    for name, column in gathered.items():
        sharing.setdefault(tuple(id(block.repeats) for block in column.blocks), []).append(name)
    found: dict[str, Values] = {}
    for names in sharing.values():
        index = gathered[names[0]].index(work.order.places, is_shared=len(names) > 1)
        found |= {name: _take(gathered.pop(name).whole(), index, len(work.order.places)) for name in names}
    return found


def _stored(index: Index, length: int) -> Index:
    stored = np.empty(length, np.int64)
    in_chunks(lambda part: np.copyto(stored[part], index(part)), length)
    return stored.__getitem__


def _take(values: Values, index: Index, length: int) -> Values:
    if not isinstance(values, np.ndarray):
        return values.take(index(slice(None)))
    taken = np.empty(length)
    in_chunks(lambda part: values.take(index(part), out=taken[part], mode="wrap"), length)
    return taken


class _Gathered:
    """Floats go straight into one array, so that their blocks are freed as they come."""

    def __init__(self, length: int, kind: str) -> None:
        self.floats, self.kind, self.filled = np.empty(length), kind, 0
        self.blocks: list[Thin] = []

    def append(self, block: Thin) -> None:
        end = self.filled + len(block.values)
        if isinstance(block.values, np.ndarray):
            self.floats[self.filled : end] = block.values
            block = Thin(self.floats[self.filled : end], block.repeats)
        self.blocks.append(block)
        self.filled = end

    def index(self, places: Array, *, is_shared: bool) -> Index:
        if all(block.repeats is None for block in self.blocks):
            return places.__getitem__
        opens = [
            np.ones(len(values), bool) if repeats is None else repeats.opens
            for values, repeats in self.blocks
        ]
        marks = Marks(np.concatenate(opens))

        def index(part: slice) -> Array:
            return marks.last_before(places[part] + 1)

        return _stored(index, len(places)) if is_shared else index

    def whole(self) -> Values:
        parts = [block.values for block in self.blocks]
        is_floats = all(isinstance(part, np.ndarray) for part in parts)
        return self.floats[: self.filled] if is_floats else concatenate(parts, self.kind)


def _spill(work: Pass, edges: list[int], prefix: Path, executor: Executor | None) -> list[Path]:
    """One file a piece, with one record batch for each bucket of rows."""
    paths, opens = [], np.ones(work.order.length, bool) if work.order.opens is None else work.order.opens
    first_given = np.append(np.flatnonzero(opens), len(opens))
    for number, piece in enumerate(work.run(executor)):
        given = slice(first_given[piece.rows.start], first_given[piece.rows.stop])
        order = sort_order([work.order.given[given]], int(given.stop - given.start))
        row, place = work.order.given[given][order], numbered(opens[given])[order]
        columns = [pa.array(row), *(_portable(work, *column).take(place) for column in piece.columns.items())]
        batch = pa.record_batch(columns, ["", *piece.columns])
        paths.append(prefix.with_suffix(f".{number}"))
        with pa.ipc.new_file(str(paths[-1]), batch.schema) as writer:
            for low, high in pairwise(np.searchsorted(row, edges).tolist()):
                writer.write_batch(batch[low:high])
    return paths


def _portable(work: Pass, name: str, block: Thin) -> pa.Array:
    """Integers are floats in some ranges and not in others, so all become Arrow."""
    kind = work.job.outputs[name].type
    values = block.spread()
    return to_arrow(values, kind) if kind == "integer" else pa.array(values)


def _restore(paths: list[Path], bucket: int) -> dict[str, Values]:
    batches = []
    for path in paths:
        with pa.OSFile(str(path)) as file:
            batches.append(pa.ipc.open_file(file).get_batch(bucket))
    table = pa.Table.from_batches(batches).combine_chunks()
    table = table.take(sort_order([table.column(0).to_numpy()], len(table))).remove_column(0)
    return {
        name: column.to_numpy().copy() if column.type == pa.float64() else whole(column)
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def _nothing(kind: str) -> Values:
    return np.empty(0) if kind in ("float", "boolean") else pa.array([], ARROW_TYPES[kind])
