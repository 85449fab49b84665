"""A store's files on a disk. Nothing is acknowledged before it is synced."""

from __future__ import annotations

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, ClassVar, NamedTuple, Self

import pyarrow as pa

from asknown.errors import AsknownError, StoreError

_NO_LINKS = (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP)


class Unconfirmed(StoreError):
    """A file may have been published or not, so whatever it names must stay."""

    def __str__(self) -> str:
        return f"{self.args[0]} The write may have gone through; it is safe to repeat."


class Status(NamedTuple):
    modified: float
    size: int
    links: int = 1


@dataclass(frozen=True)
class Folder:
    """Paths are relative, with forward slashes."""

    root: str
    created: list[str] | None = field(default=None, compare=False, repr=False)
    """Where `create` notes each path, so that a commit can clear up after itself."""

    is_local: ClassVar[bool] = True
    _faults: ClassVar[type[Exception]] = OSError

    def __truediv__(self, path: str) -> Self:
        return replace(self, root=self.locate(path))

    def locate(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    def names(self, path: str) -> list[str]:
        try:
            return os.listdir(self.locate(path))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise self._failure("list", path, error) from error

    def status(self, path: str) -> Status | None:
        """None if there is no such file."""
        try:
            status = os.stat(self.locate(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise self._failure("read", path, error) from error
        return Status(status.st_mtime, status.st_size, status.st_nlink)

    def listing_stamp(self, path: str) -> Status | None:
        """Changes with the folder's names. None if only a listing can tell."""
        return self.status(path)

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    @contextmanager
    def open(self, path: str) -> Iterator[pa.NativeFile]:
        """Not mapped, though that is faster: a file that is overwritten meanwhile would kill the process."""
        with self._reporting("read", path), pa.OSFile(self.locate(path)) as file:
            yield file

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

    def publish(self, path: str, content: bytes) -> bool:
        """Makes the whole file appear at once. False if the name is already another's."""
        draft = f"{path}.{secrets.token_hex(8)}.tmp"
        with self.create(draft) as file:
            file.write(content)
        try:
            os.link(self.locate(draft), self.locate(path))
        except OSError as error:
            if (is_ours := self._holds(path, content)) is None:
                advice = " A store needs a filesystem with hard links." if error.errno in _NO_LINKS else ""
                raise StoreError(f"{self._failure('write', path, error)}{advice}") from error
            if not is_ours:
                return False
        finally:
            self.discard(draft)
        try:
            self.sync(os.path.dirname(path))
        except StoreError as error:
            raise Unconfirmed(error) from error
        return True

    def mark(self, path: str) -> None:
        """Leaves an empty file, if it can."""
        with suppress(OSError):
            os.close(os.open(self.locate(path), os.O_CREAT | os.O_WRONLY, 0o666))

    def sync(self, path: str) -> None:
        """Makes a folder's names durable, whoever wrote them."""
        with self._reporting("sync", path):
            _sync_folder(self.locate(path))

    def establish(self, path: str) -> None:
        """Makes a folder and the way to it durable. A writer that died may have made them without."""
        with self._reporting("write", path):
            os.makedirs(self.locate(path), exist_ok=True)
            for parent in Path(self.locate(path)).resolve().parents:
                if os.access(parent, os.R_OK | os.W_OK):  # else no writer like us added to it
                    _sync_folder(parent)

    def remove(self, path: str) -> None:
        with self._reporting("remove", path), suppress(FileNotFoundError):
            os.unlink(self.locate(path))

    def discard(self, path: str) -> None:
        """Removes a file that nothing names. One that is left behind does no harm."""
        with suppress(StoreError):
            self.remove(path)

    @contextmanager
    def _new(self, path: str) -> Iterator[BinaryIO]:
        target = self.locate(path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _sync_folder(os.path.dirname(target))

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


def _sync_folder(path: str | Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
