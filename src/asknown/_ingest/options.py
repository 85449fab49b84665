"""The arguments of one ingest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from asknown._model.batch import Snapshot
from asknown._time.duration import Duration
from asknown.errors import InputError


@dataclass(frozen=True)
class Options:
    spec: Mapping[str, Any]
    """The fields of the spec that the user gave."""
    rename: Mapping[str, str]
    released_at: Any
    delay: Duration | None
    snapshot: Snapshot
    on_conflict: str
    dry_run: bool

    def __post_init__(self) -> None:
        if self.snapshot not in (False, True, "entity", "dataset"):
            raise InputError(f"snapshot={self.snapshot!r} is unknown. Use True, 'entity' or 'dataset'.")
        if self.on_conflict not in ("refuse", "last"):
            raise InputError(f"on_conflict={self.on_conflict!r} is unknown. Use 'refuse' or 'last'.")
        if self.released_at is not None and self.delay is not None:
            raise InputError("released_at= and delay= both say when the batch was published. Give one.")
        for name in (*self.spec.get("keys", ()), self.spec.get("event_id", "")):
            if not isinstance(name, str) or name in ("observed_at", "released_at"):
                raise InputError(
                    f"{name!r:.80} cannot be a key or an event id. Name a column that is not a clock."
                )
        if not isinstance(self.rename, Mapping) or not all(
            isinstance(n, str) for pair in self.rename.items() for n in pair
        ):
            raise InputError(f"rename={self.rename!r:.80} must map the source's column names to ours.")
