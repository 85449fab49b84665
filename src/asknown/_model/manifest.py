"""The storage format: a manifest is one whole version of a dataset, and a tag names versions."""

from datetime import datetime
from typing import Annotated, Final, Literal

from pydantic import Field

from asknown._model.spec import Model, Spec

FORMAT: Final = 2
DATA_FILE: Final = r"^[0-9a-f]{24}\.parquet$"

ValueType = Literal["float", "integer", "boolean", "text", "date", "timestamp"]


class DataFile(Model):
    """An immutable sorted Parquet file. Times are days since 1970 for dates, else UTC microseconds."""

    path: Annotated[str, Field(pattern=DATA_FILE)]
    """Relative to the dataset's folder."""
    rows: int
    size: int
    sha256: str
    footer_sha256: str
    """Checked when the file is opened. The footer holds the checksums of the blocks before it."""
    crc32: int
    """Of the whole file, which ends the last block."""
    released: tuple[int, int]
    """The earliest and latest release."""
    observed: tuple[int, int] | None
    """The earliest and latest `observed_at`."""


class Pin(Model):
    """One version of one dataset."""

    id: str
    version: int


class Derivation(Model):
    """How a dataset is derived from others. Its function is only named, and is never imported."""

    function: str | None = None
    sql: str | None = None
    """The query, where there is no function."""
    source_sha256: str
    version: str | None = None
    """The user's name for what the source does not show."""
    options: dict[str, str | list[str]]
    """Those that the user gave for the spec."""
    times: tuple[int, ...] | None
    """The releases that the user asked for, if not one for each of the inputs'."""
    inputs: dict[str, Pin]
    due: int | None = None
    """The first release that these versions of the inputs call for, and that is not stored yet."""

    def summary(self) -> str:
        """Says in a few words what derives it, and from which versions."""
        inputs = ", ".join(f"{name} (version {pin.version})" for name, pin in self.inputs.items())
        return f"by {self.function or 'SQL'} from {inputs}"


class Manifest(Model):
    """One version of a dataset. Times are days since 1970 for dates, else UTC microseconds."""

    format: Literal[1, 2] = FORMAT
    name: str
    id: str
    """Changes when a dropped name is used again."""
    version: int
    committed_at: datetime
    operation: Literal["ingest", "compact", "restore", "drop", "vacuum", "derive"]
    dropped: bool = False
    spec: Spec
    key_types: dict[str, Literal["text", "integer"]]
    """Of the keys, and of the event id."""
    columns: dict[str, ValueType]
    untyped: tuple[str, ...] = ()
    """The columns that have held only nulls. Their first value settles their type."""
    sole_column: str | None
    """What the dataset's bare name means: its value column, if it was created with just one."""
    default_snapshot: Literal[True, "entity", "dataset"] | None = None
    """The `snapshot=` with which it was created. It holds for each later batch that does not say otherwise."""
    assumptions: tuple[str, ...] = ()
    files: tuple[DataFile, ...] = ()
    """Oldest first. Where two state the same cell and release, the later file wins."""
    snapshots: tuple[tuple[int, int | None, int | None], ...] = ()
    """Each snapshot of the whole dataset: its release, and its first and last period if it has a span."""
    mentions: tuple[DataFile, ...] = ()
    """Snapshots of single entities, a row each: keys, `released_at`, `_first`, `_last`."""
    empty_releases: tuple[int, ...] = ()
    """Releases of the dataset that no row need carry."""
    release_files: tuple[DataFile, ...] = ()
    """Older `snapshots` and `empty_releases`, a row each: `released_at`, `_first`, `_last`."""
    derivation: Derivation | None = None
    digests: tuple[DataFile, ...] = ()
    """A derived dataset's vintages, a row each: `released_at`, and a `_digest` of all that the vintage saw."""
    kept_from: int = 1
    """Earlier versions were given up, and their files may be gone."""
    spared: tuple[int, ...] = ()
    """The earlier versions that are kept all the same, for a tag."""
    sha256: str = ""
    """The last field. It is that of the file's bytes with this field cut out."""

    @property
    def data_files(self) -> tuple[DataFile, ...]:
        return *self.files, *self.mentions, *self.release_files, *self.digests

    @property
    def paths(self) -> set[str]:
        return {file.path for file in self.data_files}

    def keeps(self, version: int) -> bool:
        return version >= self.kept_from or version in self.spared

    def release_range(self) -> tuple[int, int] | None:
        edges = [
            edge for file in (*self.files, *self.mentions, *self.release_files) for edge in file.released
        ]
        edges += [*self.empty_releases, *(snapshot[0] for snapshot in self.snapshots)]
        return (min(edges), max(edges)) if edges else None


class Tag(Model):
    """A name for the state of a whole store."""

    format: Literal[1] = 1
    name: str
    created_at: datetime
    datasets: dict[str, Pin]
    sha256: str = ""
    """As in a manifest."""
