"""Puts a job's answers back in the order of its rows."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

from asknown._query.plan.job import Job
from asknown._query.plan.passes import Pass, passes
from asknown._query.plan.rows import Rows
from asknown._query.plan.stages import staged
from asknown._query.plan.task import Task, answer
from asknown._query.values import (
    ARROW_TYPES,
    Columns,
    Index,
    Placing,
    RunLength,
    Typed,
    Values,
    concatenate,
    to_arrow,
)
from asknown._storage.arrays import gathered
from asknown._storage.budget import mapper, pooled
from asknown._storage.columns import plain, whole
from asknown._storage.sorting import sort_order
from asknown._time.times import Array
from asknown.errors import StoreError

Form = Callable[[Values, str, Placing], Values]


def as_found(values: Values, kind: str, placed: Placing) -> Values:
    return placed(values)


def collect(
    job: Job, rows: Rows, executor: Executor | None = None, form: Form = as_found, floats: Array | None = None
) -> Columns:
    """Returns all the answers, in memory.

    `form` converts each column. It runs before shared answers are copied to their rows, so it converts fewer values.
    If `floats` is given, it has a row for each output of type float, and the answers are written there.
    """
    if not rows.length:
        return {
            name: Typed(form(_nothing(o.type), o.type, lambda values: values), o.type)
            for name, o in job.outputs.items()
        }
    rows = staged(job, rows, executor)
    if rows.length == 1 and job.resident is not None:
        return _one_row(job, rows)
    arrays = [pooled(rows.length, np.dtype(float)) for _ in job.floats] if floats is None else floats
    into, found = dict(zip(job.floats, arrays, strict=True)), dict[str, Values]()
    for name, values in _in_place(job, rows).items():
        if name in into:
            into[name][:] = values
        else:
            found[name] = form(values, job.outputs[name].type, _own)
    for work in passes(_reading(job), rows):
        found |= _collect_pass(work, executor, form, {name: into[name] for name in work.job.floats})
    found |= into
    return {name: Typed(found[name], output.type) for name, output in job.outputs.items()}


def stream(job: Job, rows: Rows, executor: Executor | None = None) -> Iterator[tuple[slice, Columns]]:
    """Gives the answers for one range of rows after another. Those that do not fit the budget wait on disk."""
    step = max(job.budget.held_bytes // (4 * job.row_bytes + 1), rows.length // 1000 + 1)
    if rows.length <= 4 * step or not job.outputs:
        yield slice(0, rows.length), collect(job, rows, executor)
        return
    edges, rows = [*range(0, rows.length, step), rows.length], staged(job, rows, executor)
    try:
        with tempfile.TemporaryDirectory(prefix="asknown-") as scratch:
            spilled = [
                _spill(work, edges, Path(scratch, str(number)), executor)
                for number, work in enumerate(passes(_reading(job), rows))
            ]
            for bucket, (low, high) in enumerate(pairwise(edges)):
                found = {
                    name: values for paths in spilled for name, values in _restore(paths, bucket).items()
                } | _in_place(job, rows.take(slice(low, high)))
                yield slice(low, high), {name: Typed(found[name], o.type) for name, o in job.outputs.items()}
    except OSError as error:
        raise StoreError(
            f"Could not spill to {tempfile.gettempdir()}: {error}. Set TMPDIR to a larger disk."
        ) from error


def _one_row(job: Job, rows: Rows) -> Columns:
    """One row needs no ordering, dividing or gathering, which would take most of its time."""
    found = answer(
        Task(job, pa.table({key: plain(c) for key, c in rows.keys.items()}), np.ones(1, int), rows)
    )
    return {name: Typed(found[name].decoded(), output.type) for name, output in job.outputs.items()}


def _reading(job: Job) -> Job:
    """The job, with only the outputs that read a dataset."""
    return replace(job, outputs={name: o for name, o in job.outputs.items() if o.term.sources})


def _in_place(job: Job, rows: Rows) -> dict[str, Values]:
    """Evaluates the outputs that read no dataset. Their rows need not be sorted."""
    outputs = {name: output for name, output in job.outputs.items() if not output.term.sources}
    if not outputs:
        return {}
    task = Task(replace(job, outputs=outputs), pa.table({}), np.array([rows.length]), rows)
    return {name: column.decoded() for name, column in answer(task).items()}


def _own(values: Values) -> Values:
    """Copies a NumPy column, since the caller could otherwise write to one that other answers share."""
    return values.copy() if isinstance(values, np.ndarray) else values


def _collect_pass(
    work: Pass, executor: Executor | None, form: Form, into: Mapping[str, Array]
) -> dict[str, Values]:
    """Answers one pass, and puts its columns in the caller's order.

    Each piece's floats wait in their final array, so that the next task can reuse the piece's memory.
    """
    outputs, places = work.job.outputs, work.order.places
    blocks: dict[str, list[RunLength]] = {name: [] for name in outputs}
    for piece in work.answers(executor, into):
        for name, (values, runs) in piece.columns.items():
            if name in into:
                waiting = into[name][piece.rows][: len(values)]
                waiting[:] = values  # NumPy copies nothing if the task wrote there itself.
                values = waiting
            blocks[name].append(RunLength(values, runs))
    if work.order.is_as_given:
        for name in (name for name in into if all(block.runs is None for block in blocks[name])):
            del blocks[name]
    sharing: dict[tuple[int, ...], list[str]] = {}
    for name, column in blocks.items():
        sharing.setdefault(tuple(id(block.runs) for block in column), []).append(name)
    each = mapper(len(places))
    indexes = each(lambda names: _index(blocks[names[0]], places), sharing.values())
    index = {name: found for names, found in zip(sharing.values(), indexes, strict=True) for name in names}

    def restored(name: str) -> Values:
        parts, kind = [block.values for block in blocks.pop(name)], outputs[name].type
        if name in into:
            return gathered(np.concatenate(parts), index.pop(name), into[name])
        return form(concatenate(parts, kind), kind, partial(gathered, index=index.pop(name)))

    return dict(zip(names := list(blocks), each(restored, names), strict=True))


def _index(blocks: list[RunLength], places: Index) -> Index:
    """Finds for each of the caller's rows where its value lies among those of the blocks."""
    if all(block.runs is None for block in blocks):
        return places
    numbers, before = [], 0
    for values, runs in blocks:
        own = np.arange(len(values)) if runs is None else runs.ids
        numbers.append(np.add(own, before, dtype=places.dtype, casting="unsafe"))
        before += len(values)
    return gathered(np.concatenate(numbers), places)


def _spill(work: Pass, edges: list[int], prefix: Path, executor: Executor | None) -> list[Path]:
    """Writes a file for each piece, with a record batch for each range of the caller's rows."""
    paths, places, sizes = [], work.order.places, [part.stop - part.start for part in work.parts]
    piece_of_row = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)[places]
    rows = np.split(np.argsort(piece_of_row, kind="stable"), np.cumsum(np.bincount(piece_of_row))[:-1])
    for number, (row, piece) in enumerate(zip(rows, work.answers(executor, {}), strict=True)):
        place = places[row] - piece.rows.start
        columns = [pa.array(row), *(_portable(work, *column).take(place) for column in piece.columns.items())]
        batch = pa.record_batch(columns, ["", *piece.columns])
        paths.append(prefix.with_suffix(f".{number}"))
        with pa.ipc.new_file(str(paths[-1]), batch.schema) as writer:
            for low, high in pairwise(np.searchsorted(row, edges).tolist()):
                writer.write_batch(batch[low:high])
    return paths


def _portable(work: Pass, name: str, block: RunLength) -> pa.Array:
    """Converts a column to Arrow. Integers get one type, though they are floats in only some of the pieces."""
    kind = work.job.outputs[name].type
    values = block.decoded()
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
