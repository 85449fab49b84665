"""A store's files on a disk. Nothing is acknowledged before it is synced."""

from __future__ import annotations

import os
import secrets
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa

from asknown.errors import StoreError


@dataclass(frozen=True)
class Folder:
    """Paths are relative, with forward slashes."""

    root: str

    def __truediv__(self, path: str) -> Folder:
        return Folder(self.locate(path))

    def locate(self, path: str) -> str:
        return f"{self.root}/{path}"

    def list(self, path: str) -> list[str]:
        with self._reporting("list", path), suppress(FileNotFoundError):
            return os.listdir(self.locate(path))
        return []

    def stamp(self, path: str) -> Hashable | None:
        """Changes if the file is replaced. None if there is no such file."""
        try:
            status = os.stat(self.locate(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise self._failure("read", path, error) from error
        return status.st_mtime_ns, status.st_size

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return file.read()

    @contextmanager
    def open(self, path: str) -> Iterator[pa.NativeFile]:
        with self._reporting("read", path), pa.OSFile(self.locate(path)) as file:
            yield file

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        """A new file that nothing names yet. It is durable once the block ends, and gone if that fails."""
        target = self.locate(path)
        try:
            with self._reporting("write", path):
                _make_folder(os.path.dirname(target))
                with open(target, "xb") as file:
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                _sync_folder(os.path.dirname(target))
        except BaseException:
            self.discard(path)
            raise

    def publish(self, path: str, content: bytes) -> bool:
        """Makes the whole file appear at once. False if the name is already taken."""
        draft = f"{path}.{secrets.token_hex(8)}.tmp"
        with self.create(draft) as file:
            file.write(content)
        with self._reporting("write", path):
            try:
                os.link(self.locate(draft), self.locate(path))
            except FileExistsError:
                return False
            finally:
                self.discard(draft)
            _sync_folder(os.path.dirname(self.locate(path)))
        return True

    def discard(self, path: str) -> None:
        """Removes a file that nothing names. One that is left behind does no harm."""
        with suppress(OSError):
            os.unlink(self.locate(path))

    @contextmanager
    def _reporting(self, verb: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(verb, path, error) from error

    def _failure(self, verb: str, path: str, error: OSError) -> StoreError:
        reason = os.strerror(error.errno) if error.errno else error
        return StoreError(f"Could not {verb} {self.locate(path)}: {reason}.")


def _make_folder(path: str) -> None:
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path))
        with suppress(FileExistsError):
            os.mkdir(path)
        _sync_folder(os.path.dirname(path))


def _sync_folder(path: str) -> None:
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
