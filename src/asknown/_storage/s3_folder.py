"""A store's files in an object store, through fsspec. An object is durable once it is written."""

import io
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, BinaryIO, ClassVar

import pyarrow as pa

from asknown._extras import require
from asknown._storage.folder import Folder, Status, Unconfirmed
from asknown.errors import InputError, StoreError

_PUT_ATTEMPTS = 5
_proven: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class S3Folder(Folder):
    options: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """For s3fs. They may hold secrets."""

    is_local: ClassVar[bool] = False
    _faults: ClassVar[type[Exception]] = Exception  # the client's errors have no common root

    @classmethod
    def of(cls, url: str, options: Mapping[str, Any] | None) -> S3Folder:
        protocol, _, place = url.partition("://")
        if protocol != "s3":
            raise InputError(
                f"{protocol}:// is not known to have a create-only write, without which two writers could "
                "overwrite each other. Keep the store in a folder, or at s3://bucket/path."
            )
        if not place.strip("/") or "@" in place.partition("/")[0]:
            raise InputError("A store's URL is s3://bucket/path. Give any credentials in storage_options=.")
        require("s3fs", extra="s3")
        return cls(url.rstrip("/"), options=dict(options or {}))

    @property
    def _client(self) -> Any:
        """fsspec keeps one for each process. A remembered listing would hide other writers' commits."""
        return require("s3fs", extra="s3").S3FileSystem(**{**self.options, "use_listings_cache": False})

    def names(self, path: str) -> list[str]:
        with self._reporting("list", path), suppress(FileNotFoundError):
            return [key.rpartition("/")[2] for key in self._client.ls(self.locate(path), refresh=True)]
        return []

    def status(self, path: str) -> Status | None:
        with self._reporting("read", path), suppress(FileNotFoundError):
            found = self._client.info(self.locate(path), refresh=True)
            if found["type"] == "file":
                return Status(found["LastModified"].timestamp(), found["size"])
        return None

    def listing_stamp(self, path: str) -> None:
        return None

    def read(self, path: str) -> bytes:
        with self._reporting("read", path):
            return self._client.cat_file(self.locate(path))

    @contextmanager
    def open(self, path: str) -> Iterator[pa.NativeFile]:
        def fetch(start: int, end: int) -> bytes:
            with self._reporting("read", path):
                return self._client.cat_file(self.locate(path), start=start, end=end)

        with self._reporting("read", path):
            size = self._client.size(self.locate(path))
        with pa.PythonFile(_RangeReader(fetch, size), "r") as file:
            yield file

    def publish(self, path: str, content: bytes) -> bool:
        self._require_create_only(path)
        for _ in range(_PUT_ATTEMPTS):  # two puts that overlap can both be refused
            try:
                with self._reporting("write", path):
                    self._client.pipe_file(self.locate(path), content, mode="create")
                return True
            except StoreError as error:
                fault = error
            if (is_ours := self._holds(path, content)) is not None:
                return is_ours
        raise Unconfirmed(fault) from fault

    def mark(self, path: str) -> None:
        with suppress(Exception):
            self._client.pipe_file(self.locate(path), b"")

    def sync(self, path: str) -> None:
        pass

    def establish(self, path: str) -> None:
        pass

    def remove(self, path: str) -> None:
        with self._reporting("remove", path), suppress(FileNotFoundError):
            self._client.rm_file(self.locate(path))

    @contextmanager
    def _new(self, path: str) -> Iterator[BinaryIO]:
        with self._client.open(self.locate(path), "wb") as file:
            yield file

    def _put_if_absent(self, path: str, content: bytes) -> None:
        """s3fs knows a failed condition only as AWS words it, so the HTTP status decides."""
        try:
            self._client.pipe_file(self.locate(path), content, mode="create")
        except OSError as error:
            reply = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            if reply.get("HTTPStatusCode") != HTTPStatus.PRECONDITION_FAILED:
                raise

    def _require_create_only(self, beside: str) -> None:
        """Some servers ignore the condition, and would let one commit replace another."""
        server = self.root, repr(self.options)
        if server in _proven:
            return
        probe = f"{beside}.{secrets.token_hex(8)}.tmp"
        try:
            with self._reporting("write", beside):
                self._put_if_absent(probe, b"first")
                self._put_if_absent(probe, b"second")
            if self.read(probe) != b"first":
                raise StoreError(
                    f"The server of {self.root} ignores If-None-Match, so two writers could overwrite each "
                    "other. Nothing was committed. Use a server with conditional writes."
                )
        finally:
            self.discard(probe)
        _proven.add(server)


class _RangeReader(io.RawIOBase):
    """An object as a file. Bytes are read once to be checked and again to be decoded, but fetched once."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._position = fetch, size, 0
        self._fetched: dict[int, bytes] = {}

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._position = self._size if size < 0 else min(start + size, self._size)
        for offset, content in self._fetched.items():
            if offset <= start and end <= offset + len(content):
                return content[start - offset : end - offset]
        content = self._fetched[start] = self._fetch(start, end) if end > start else b""
        return content
