"""The columns of a dataset's Parquet files, and their order."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from asknown._model.batch import BASIS
from asknown._model.manifest import Manifest
from asknown._storage.columns import has_value
from asknown._time.times import TIMESTAMP, Array

ARROW_TYPES = {
    "float": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
    "text": pa.string(),
    "date": pa.date32(),
    "timestamp": TIMESTAMP,
}
# Keys repeat, so in memory text keys are dictionary-encoded.
TEXT_KEY = pa.dictionary(pa.int32(), pa.string())

# True on every record, so that a record of nulls differs from a withdrawn one.
PRESENT = "_present"
FIRST, LAST = "_first", "_last"
DIGEST = "_digest"


@dataclass(frozen=True)
class FileLayout:
    keys: tuple[str, ...]
    cell: tuple[str, ...]
    """The keys, and what else names the thing that a release states."""
    values: tuple[str, ...]
    """What a release states. A row that is null in all of them withdraws its cell."""
    types: Mapping[str, pa.DataType]
    order: tuple[str, ...]
    witnesses: tuple[str, ...] = ()
    """The columns that `present` looks at."""

    @classmethod
    def of_rows(cls, manifest: Manifest) -> FileLayout:
        """Gives the layout of a manifest's `files`."""
        spec = manifest.spec
        values = {name: ARROW_TYPES[kind] for name, kind in manifest.columns.items()}
        witnesses = tuple(values)
        if spec.is_events:
            values, witnesses = {"observed_at": spec.calendar.arrow_type} | values, ("observed_at",)
        elif spec.frequency == "records":
            values[PRESENT], witnesses = pa.bool_(), (PRESENT,)
        cell = dict.fromkeys(spec.cell, spec.calendar.arrow_type) | _key_types(manifest)
        types = cell | {"released_at": spec.clock.arrow_type} | values | {BASIS: pa.int8()}
        return cls(spec.keys, spec.cell, tuple(values), types, (*spec.cell, "released_at"), witnesses)

    @classmethod
    def of_mentions(cls, manifest: Manifest) -> FileLayout:
        """Gives the layout of a manifest's `mentions`."""
        return cls._of_snapshots(manifest, manifest.spec.keys)

    @classmethod
    def of_releases(cls, manifest: Manifest) -> FileLayout:
        """Gives the layout of a manifest's `release_files`."""
        return cls._of_snapshots(manifest, ())

    @classmethod
    def of_digests(cls, manifest: Manifest) -> FileLayout:
        types = {"released_at": manifest.spec.clock.arrow_type, DIGEST: pa.int64()}
        return cls((), (), (DIGEST,), types, ("released_at",))

    @classmethod
    def _of_snapshots(cls, manifest: Manifest, keys: tuple[str, ...]) -> FileLayout:
        key_types = _key_types(manifest)
        types = {key: key_types[key] for key in keys} | {"released_at": manifest.spec.clock.arrow_type}
        types |= {FIRST: pa.int64(), LAST: pa.int64()}
        return cls(keys, keys, (), types, tuple(types))

    def present(self, table: pa.Table) -> Array:
        """Which stored rows state an observation, a record or an event. The others withdraw one.

        An observation is present if it has any value, a record if it is marked so, and an event if it has
        a time. A table that holds only some of the value columns is judged by those.
        """
        held = set(table.column_names)
        return has_value((table[name] for name in self.witnesses if name in held), len(table))

    def conform(self, table: pa.Table, names: list[str]) -> pa.Table:
        """Gives the table with these columns at today's types. An older file may lack one, or hold it as integers."""
        present = set(table.column_names)
        columns = []
        for name in names:
            if name not in present or table[name].null_count == len(table) > 0:
                columns.append(
                    pa.repeat(pa.scalar(0 if name == BASIS else None, self.types[name]), len(table))
                )
            elif (column := table[name]).type == self.types[name]:
                columns.append(column)
            else:
                columns.append(column.cast(self.types[name], safe=False))
        return pa.table(columns, names)

    def empty(self, names: list[str]) -> pa.Table:
        return pa.table([pa.array([], self.types[name]) for name in names], names)


def _key_types(manifest: Manifest) -> dict[str, pa.DataType]:
    return {name: TEXT_KEY if kind == "text" else pa.int64() for name, kind in manifest.key_types.items()}
