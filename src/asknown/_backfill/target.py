"""What a backfill needs of the store that it fills."""

from collections.abc import Callable
from typing import Any, Protocol

from asknown._ingest.report import IngestReport
from asknown._per_vintage.derive import DeriveReport
from asknown.description import Description
from asknown.view import View


class Target(Protocol):
    """`Store` is one, and documents these methods."""

    @property
    def ingest(self) -> Callable[..., IngestReport]: ...
    @property
    def derive(self) -> Callable[..., DeriveReport]: ...
    def __contains__(self, name: object) -> bool: ...
    def as_of(self, cutoff: Any = None) -> View: ...
    def describe(self, name: str) -> Description: ...
