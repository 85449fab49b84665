"""The one long table that every reader hands to `ingest`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pyarrow as pa

Snapshot = bool | Literal["entity", "dataset"]

# An optional int8 column that says how firmly a row is stated. Of two rows for one cell and
# release, the lower basis wins.
BASIS = "_basis"
STATED = 0
CARRIED = 1  # in force on the first day of a download's window, which need not be a release
IMPLIED = 2  # a withdrawal inferred from the end of a real-time period


@dataclass(frozen=True)
class Batch:
    """Rows under our column names, with what their publisher's layout says about them.

    `observed_at` and `released_at` hold dates, timestamps or ISO text; `observed_at` may also hold
    period names such as `2008Q4`. Every column that is not a key or a clock is a value.
    """

    table: pa.Table
    origin: str = "the table"
    """The file's path, for messages and for a `released_at=` that maps file names."""
    locate: Callable[[int], str] | None = None
    """Names a row of `table` as the user would find it, such as `row 12, column GDP_20090130`."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """For a new dataset, where the user gave none: keys, frequency, dated_by, timezone, release_time."""
    snapshot: Snapshot | None = None
    """Whether each release restates the whole, by the publisher's layout. None if the layout does not say."""
    archive: bool = False
    """Whether this is a record of past vintages, which may really have shrunk, and not a fresh download."""
    has_ends: bool = False
    """Whether every row that has ended comes with its withdrawal, as in a table of ranges."""
    span: tuple[Any, Any] | None = None
    """The first and last period that the snapshots cover, if not all."""
    from_oldest: bool = False
    """Whether a snapshot of entities covers only the periods from the oldest that its release holds."""
    releases: tuple[Any, ...] = ()
    """Release times to record even if no row carries them."""
    released_at: Any = None
    """The release of a table with no such column, as its layout implies. The user's own overrides it."""
    release_assumption: str | None = None
    """Recorded only when `released_at` above is used."""
    assumptions: tuple[str, ...] = ()
    """What the reader supposed. Only a batch that has some may hold a release in the future."""
    dropped: tuple[str, ...] = ()
    """The names in `Request.drop` that the reader found, and has left out."""
    why_undated: str | None = None
    """Added to the refusal when the batch ends up with no release time."""

    stale_at: int | None = None
    """The UTC microsecond from which the same source would give more rows, as when an end falls due."""


def locate(batch: Batch, row: int) -> str:
    """Names a row of the batch and its file, for a message."""
    place = batch.locate(row) if batch.locate else f"row {row + 1}"
    return place if batch.origin in place else f"{batch.origin}, {place}"


@dataclass(frozen=True)
class Request:
    """What `ingest` knows before the source is read, from its arguments or the stored dataset."""

    keys: tuple[str, ...] | None = None
    """Under our names, and with an event id if there is one. In a text file these are read as text."""
    rename: Mapping[str, str] = field(default_factory=dict)
    """From the source's column names to ours. The reader applies it."""
    types: Mapping[str, str] = field(default_factory=dict)
    """The stored dataset's columns, each `float`, `integer`, `boolean`, `text`, `date` or `timestamp`."""
    columns: tuple[str, ...] | None = None
    """The value columns to keep, under our names; None for all. A reader need not read the others."""
    drop: tuple[str, ...] = ()
    """The columns to leave out, under either name. `ingest` removes those that the reader does not."""
    frequency: str | None = None
    """The dataset's frequency, if it has one already or the user gave one."""
    dated: bool = False
    """Whether the release is given from outside the table, as by `released_at=`."""
    versioned: bool = False
    """Whether the table is one version of a history, and so is released at its commit whatever it says itself."""
    delayed: bool = False
    """Whether each period is to be released once, by `delay=`."""
    snapshot: Snapshot | None = None
    """What the user has said that a release restates, now or when the dataset was created."""
    stored: Callable[[Iterable[str]], Iterable[pa.Table]] = lambda _: ()
    """Reads the dataset's rows in parts: the keys, the clocks, the basis, and these value columns."""
    part_bytes: int = 2**27
    """About how large each batch should be in memory, where a reader can divide its source."""


@dataclass(frozen=True)
class Source:
    """What a reader in `ak.sources` returns. All its batches go into one commit.

    Examples:
        >>> print(store.ingest("recession", ak.sources.nber(), dry_run=True))
        recession: 2,056 new, 122 revised, 0 withdrawn, 0 unchanged (no commit)
    """

    read: Callable[[Request], Iterable[Batch]]
    """The function with which `ingest` gets the batches."""

    def __repr__(self) -> str:
        return (
            "<A source. Load it with store.ingest(name, source), or add dry_run=True to see what it holds.>"
        )
