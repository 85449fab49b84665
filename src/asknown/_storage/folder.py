"""The place that holds a store's files. `LocalFolder` and `S3Folder` are its two backends."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import BinaryIO, ClassVar, NamedTuple, Self

import pyarrow as pa

from asknown.errors import AsknownError, StoreError


class Unconfirmed(StoreError):
    """A file may have been published or not, so whatever it names must stay."""

    def __str__(self) -> str:
        return f"{self.args[0]} The write may have gone through; it is safe to repeat."


class Status(NamedTuple):
    modified: float
    size: int
    links: int = 1


@dataclass(frozen=True)
class Folder(ABC):
    """What a store needs of the place that holds it. Paths are relative, with forward slashes."""

    root: str
    created: list[str] | None = field(default=None, compare=False, repr=False)
    """Where `create` notes each path, so that a commit can clear up after itself."""

    is_local: ClassVar[bool]
    _faults: ClassVar[type[Exception]]
    """The errors of this backend that are reported as a `StoreError`."""

    @abstractmethod
    def names(self, path: str) -> list[str]:
        """Lists a folder. One that does not exist is empty."""

    @abstractmethod
    def status(self, path: str) -> Status | None:
        """Gives None if there is no such file."""

    @abstractmethod
    def listing_stamp(self, path: str) -> Status | None:
        """Gives something that changes with the folder's names, or None if only listing them can tell."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """Reads a whole file."""

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[pa.NativeFile]:
        """Opens a file for reading at any offset."""

    @abstractmethod
    def publish(self, path: str, content: bytes) -> bool:
        """Makes the whole file appear at once. Gives False if another writer has taken the name."""

    @abstractmethod
    def mark(self, path: str) -> None:
        """Leaves an empty file, if it can."""

    @abstractmethod
    def sync(self, path: str) -> None:
        """Makes a folder's names durable, whoever wrote them."""

    @abstractmethod
    def establish(self, path: str) -> None:
        """Makes a folder and those above it durable. A writer that died may have made them without syncing."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Removes a file, if it is there."""

    @abstractmethod
    def _new(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Opens a new file, which is durable once the block ends."""

    def __truediv__(self, path: str) -> Self:
        return replace(self, root=self.locate(path))

    def locate(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        """A new file that nothing names yet. It is durable once the block ends, and gone if that fails."""
        try:
            with self._reporting("write", path), self._new(path) as file:
                yield file
        except BaseException:
            self.discard(path)
            raise
        if self.created is not None:
            self.created.append(path)

    def discard(self, path: str) -> None:
        """Removes a file that nothing names. One that is left behind does no harm."""
        with suppress(StoreError):
            self.remove(path)

    def _holds(self, path: str, content: bytes) -> bool | None:
        """None if there is no such file. Over a network, a repeated request can collide with itself."""
        try:
            return None if self.status(path) is None else self.read(path) == content
        except StoreError as error:
            raise Unconfirmed(error) from error

    @contextmanager
    def _reporting(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except AsknownError:
            raise
        except self._faults as error:
            raise self._failure(verb, path, error) from error

    def _failure(self, verb: str, path: str, error: Exception) -> StoreError:
        if verb == "read" and isinstance(error, FileNotFoundError):
            return StoreError(
                f"{self.locate(path)} is missing. Restore it from a copy or, if vacuum(older_than=) gave up "
                "this version, read a newer one."
            )
        code = getattr(error, "errno", None)
        reason = os.strerror(code) if code and self.is_local else str(error).rstrip(".")
        return StoreError(f"Could not {verb} {self.locate(path)}: {reason}.")
