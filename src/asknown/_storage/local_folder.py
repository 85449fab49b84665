"""A store's files on a disk. Nothing is acknowledged before it is synced."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar

import pyarrow as pa

from asknown._storage.folder import Folder, Status, Unconfirmed
from asknown.errors import StoreError

_NO_LINKS = (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP)


@dataclass(frozen=True)
class LocalFolder(Folder):
    is_local: ClassVar[bool] = True
    _faults: ClassVar[type[Exception]] = OSError

    def names(self, path: str) -> list[str]:
        try:
            return os.listdir(self.locate(path))
        except FileNotFoundError:
            return []
        except OSError as error:
            raise self._failure("list", path, error) from error

    def status(self, path: str) -> Status | None:
        try:
            status = os.stat(self.locate(path))
        except FileNotFoundError, NotADirectoryError:
            return None
        except OSError as error:
            raise self._failure("read", path, error) from error
        return Status(status.st_mtime, status.st_size, status.st_nlink)

    def listing_stamp(self, path: str) -> Status | None:
        return self.status(path)

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    @contextmanager
    def open(self, path: str) -> Iterator[pa.NativeFile]:
        """A memory map would be faster, but the process would die if the file were overwritten meanwhile."""
        with self._reporting("read", path), pa.OSFile(self.locate(path)) as file:
            yield file

    def publish(self, path: str, content: bytes) -> bool:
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
        with suppress(OSError):
            os.close(os.open(self.locate(path), os.O_CREAT | os.O_WRONLY, 0o666))

    def sync(self, path: str) -> None:
        with self._reporting("sync", path):
            _sync_folder(self.locate(path))

    def establish(self, path: str) -> None:
        with self._reporting("write", path):
            os.makedirs(self.locate(path), exist_ok=True)
            for parent in Path(self.locate(path)).resolve().parents:
                if os.access(parent, os.R_OK | os.W_OK):  # else no writer like us added to it
                    _sync_folder(parent)

    def remove(self, path: str) -> None:
        with self._reporting("remove", path), suppress(FileNotFoundError):
            os.unlink(self.locate(path))

    @contextmanager
    def _new(self, path: str) -> Iterator[BinaryIO]:
        target = self.locate(path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _sync_folder(os.path.dirname(target))


def _sync_folder(path: str | Path) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
