"""The arguments of one ingest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from asknown._ingest.faults import Faults
from asknown._model.batch import Snapshot
from asknown._model.spec import Spec, column_names
from asknown._time.duration import Duration


@dataclass(frozen=True)
class IngestOptions:
    spec: Mapping[str, Any]
    """The fields of the spec that the user gave."""
    rename: Mapping[str, str]
    released_at: Any
    delay: Duration | None
    snapshot: Snapshot | None
    on_conflict: str
    dry_run: bool
    columns: tuple[str, ...] | None = None
    drop: tuple[str, ...] = ()
    late: str = "refuse"
    in_advance: bool = False
    shrinks: bool = False

    def __post_init__(self) -> None:
        Faults(
            [
                *self._faults(),
                *Spec.field_faults(
                    {name: value for name, value in self.spec.items() if name not in ("keys", "event_id")}
                ),
            ]
        ).refuse()

    def _faults(self) -> Iterator[str]:
        if self.snapshot not in (None, False, True, "entity", "dataset"):
            yield f"snapshot={self.snapshot!r} is unknown. Use True, 'entity' or 'dataset'."
        if self.on_conflict not in ("refuse", "last"):
            yield f"on_conflict={self.on_conflict!r} is unknown. Use 'refuse' or 'last'."
        if self.late not in ("refuse", "accept"):
            yield f"late={self.late!r} is unknown. Use 'refuse' or 'accept'."
        for option in ("in_advance", "shrinks"):
            if (given := getattr(self, option)) not in (False, True):
                yield f"{option}={given!r:.80} is unknown. Use True or False."
        if self.released_at is not None and self.delay is not None:
            yield "released_at= and delay= both say when the batch was published. Give one."
        identifying = (*self.spec.get("keys", ()), *column_names(self.spec.get("event_id")))
        for name in identifying:
            if not _is_name(name) or name in ("observed_at", "released_at"):
                yield (f"{name!r:.80} cannot be a key or an event id. Name a column that is not a clock.")
        if self.columns is not None and self.drop:
            yield "columns= and drop= both say which value columns to load. Give one."
        for name in (*(self.columns or ()), *self.drop):
            if not _is_name(name):
                yield f"columns= and drop= take the names of columns, and {name!r:.80} is none."
        for name in (name for name in self.drop if name in identifying):
            yield f"drop= names {name!r}, which is a key or an event id. Name it in only one."
        if not isinstance(self.rename, Mapping) or not all(
            _is_name(n) for pair in self.rename.items() for n in pair
        ):
            yield f"rename={self.rename!r:.80} must map the source's column names to ours."

    @property
    def values(self) -> tuple[str, ...] | None:
        """The columns that `columns=` picks, under our names."""
        return None if self.columns is None else tuple(self.rename.get(name, name) for name in self.columns)


def _is_name(name: object) -> bool:
    """A lone surrogate is no character, and cannot be stored."""
    return isinstance(name, str) and not any("\ud800" <= character <= "\udfff" for character in name)
