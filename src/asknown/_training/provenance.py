"""What a Parquet output records of itself, so that it can be built again."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import Field

from asknown._model.functions import FunctionName
from asknown._model.manifest import Pin
from asknown._model.spec import Model
from asknown._paths import local_path, writing
from asknown._storage.columns import plain, whole
from asknown._time.times import Times
from asknown._training.plan import Plan, known_at
from asknown._version import __version__
from asknown.errors import InputError

_OTHER_FORMATS = (
    "csv", "tsv", "txt", "json", "jsonl", "ndjson", "toml", "html", "xls", "xlsx", "ods", "arrow", "feather", "ipc",
    "orc", "avro", "pkl", "pickle", "npy", "npz", "h5", "db", "sqlite", "duckdb", "gz", "zip",
)  # fmt: skip
ENTRY = "asknown.training"
# A release that gives other values for the same expressions and data adds the next number here.
RULE_CHANGES = {2: "labels, anchors and event logs"}
RULES = max(RULE_CHANGES)


class Provenance(Model):
    """The manifest of a training set, kept in its Parquet file's metadata under `asknown.training`."""

    format: Literal[1] = 1
    asknown: str
    """The release that built it."""
    rules: int = 1
    """The edition of the rules that gave its values. The first was not recorded."""
    store: str
    datasets: dict[str, Pin]
    cutoff: str | None
    made_at: str | None = None
    """With no cutoff, the moment at which the view was made. It read nothing that was released later."""
    features: dict[str, str]
    labels: dict[str, str]
    functions: dict[str, tuple[FunctionName, ...]] = Field(default_factory=dict)
    """For each feature or label that calls functions of the user's, those functions in the order of its text."""
    hindsight: bool
    assumptions: dict[str, tuple[str, ...]]
    rows: int
    decisions_sha256: str
    result_sha256: str

    @property
    def outputs(self) -> list[str]:
        """The columns that were computed, in the file's order."""
        return [*self.features, *(name for label in self.labels for name in (label, known_at(label)))]


class Fingerprint:
    """A hash of some columns' names and values, whatever the batches that they come in."""

    def __init__(self, names: Sequence[str]) -> None:
        self._parts = {name: [hashlib.sha256(name.encode()) for _ in range(3)] for name in names}

    def update(self, table: pa.Table) -> None:
        for name, (nulls, sizes, content) in self._parts.items():
            column = whole(plain(table[name]))
            nulls.update(column.is_null().to_numpy(zero_copy_only=False).tobytes())
            values = _canonical(column.drop_null())
            if pa.types.is_large_binary(values.type):
                offsets = np.frombuffer(values.buffers()[1], np.int64)[values.offset :][: len(values) + 1]
                sizes.update(np.diff(offsets).tobytes())
                content.update(values.buffers()[2][offsets[0] : offsets[-1]] if len(values) else b"")
            else:
                content.update(values.to_numpy(zero_copy_only=False))

    def hexdigest(self) -> str:
        return hashlib.sha256(
            b"".join(part.digest() for parts in self._parts.values() for part in parts)
        ).hexdigest()


def _canonical(values: pa.Array) -> pa.Array:
    """In a form that survives Parquet, which has no seconds and only one kind of date."""
    kind = values.type
    if pa.types.is_date(kind):
        return values.cast(pa.date32()).view(pa.int32())
    if pa.types.is_timestamp(kind):
        return values.cast(pa.timestamp("ms" if kind.unit == "s" else kind.unit, kind.tz)).view(pa.int64())
    if pa.types.is_duration(kind):
        return values.view(pa.int64())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        return values
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return values.cast(pa.large_string()).cast(pa.large_binary())
    return pa.array([str(value).encode() for value in values.to_pylist()], pa.large_binary())


def write(plan: Plan, schema: pa.Schema, tables: Iterable[pa.Table], target: str | os.PathLike[str]) -> None:
    """The file appears whole, or not at all."""
    path = local_path(target, "training.parquet")
    if path.suffix.lower()[1:] in _OTHER_FORMATS:
        raise InputError(
            f"{path.name!r} names another format, and a training set is written as Parquet. End the name in "
            ".parquet, and convert that file if you need to."
        )
    given = Fingerprint([name for name in schema.names if name not in plan.job.outputs])
    result = Fingerprint(list(plan.job.outputs))
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    try:
        with writing(path) as file, pq.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
            for table in tables:
                given.update(table)
                result.update(table)
                writer.write_table(table)
            writer.add_key_value_metadata({ENTRY: _describe(plan, given, result).model_dump_json()})
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"A column of the decisions cannot go in Parquet: {error}. Drop it.") from None


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[tuple[Provenance, pa.Table, pq.ParquetFile]]:
    """The manifest, the decisions and the open file, whose columns are still those that were written."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(pq.ParquetFile(local_path(path, "training.parquet")))
            entry = (file.metadata.metadata or {}).get(ENTRY.encode())
            if entry is None:
                raise InputError(f"{path} carries no manifest. Only a file from to_parquet() can be rebuilt.")
            provenance = Provenance.checked(json.loads(entry), f"The manifest in {path}")
            names, outputs = file.schema_arrow.names, provenance.outputs
            decisions = file.read([name for name in names if name not in outputs])
            if _hash([decisions], decisions.column_names) != provenance.decisions_sha256:
                raise InputError(
                    f"The decisions in {path} are not those that it was built from. Use the original file."
                )
            kept = [name for name in outputs if name in names]
            if _hash(map(pa.table, file.iter_batches(columns=kept)), kept) != provenance.result_sha256:
                raise InputError(
                    f"The features or labels in {path} were changed after it was built. Use the original file."
                )
        except (OSError, pa.ArrowInvalid, json.JSONDecodeError) as error:
            raise InputError(f"Cannot read {path} as Parquet: {error}") from None
        yield provenance, decisions, file


def _hash(tables: Iterable[pa.Table], names: Sequence[str]) -> str:
    fingerprint = Fingerprint(names)
    for table in tables:
        fingerprint.update(table)
    return fingerprint.hexdigest()


def _describe(plan: Plan, given: Fingerprint, result: Fingerprint) -> Provenance:
    cutoff = plan.job.cutoff
    return Provenance(
        asknown=__version__,
        rules=RULES,
        store=plan.place,
        datasets={dataset.name: dataset.pin for dataset in plan.datasets},
        cutoff=cutoff.text,
        made_at=None if cutoff.text else Times("zoned", np.array([cutoff.made_at])).text(),
        features={name: str(node) for name, node in plan.features.items()},
        labels={name: str(node) for name, node in plan.labels.items()},
        functions={
            name: tuple(function.recorded for function in node.functions)
            for name, node in {**plan.features, **plan.labels}.items()
            if node.functions
        },
        hindsight=plan.job.hindsight,
        assumptions={d.name: d.manifest.assumptions for d in plan.datasets if d.manifest.assumptions},
        rows=plan.rows.length,
        decisions_sha256=given.hexdigest(),
        result_sha256=result.hexdigest(),
    )
