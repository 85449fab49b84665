"""Each dataset's log of manifests, and the store's tags."""

import difflib
import hashlib
import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from pydantic import ValidationError

from asknown._model.manifest import FORMAT, Manifest, Tag
from asknown._storage.cache import Cache
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder
from asknown._storage.parquet import damaged
from asknown.errors import InputError, StoreError

_NAMES = {
    "dataset": (re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}"), "_ and -"),
    "tag": (re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,98}[A-Za-z0-9_-])?"), "_, - and inner dots"),
}
_ENTRY = re.compile(r"([0-9]{8,})\.(?:json|ack)")
_FORMAT = re.compile(rb'\s*\{\s*"format":\s*([0-9]{1,9})')
_SEAL = b',"sha256":"%s"}'
_SEAL_BYTES = len(_SEAL % bytes(64))


class Head(NamedTuple):
    """A version that exists, whose manifest need not have been read."""

    version: int
    stamp: Hashable
    """The manifest file's time and size. They differ if the store was deleted and made again."""


def folded(name: object, kind: str = "dataset") -> str:
    """Checks a name, and gives it in lower case. Some disks take names that differ only by case for one."""
    pattern, marks = _NAMES[kind]
    if not isinstance(name, str) or not pattern.fullmatch(name):
        raise InputError(f"{name!r:.120} cannot name a {kind}. Use up to 100 letters, digits, {marks}.")
    return name.lower()


def unknown(kind: str, name: str, names: Iterable[str], place: str) -> InputError:
    names = sorted(names)
    if not names:
        return InputError(f"There is no {kind} {name!r}: {place} has none.")
    close = difflib.get_close_matches(name, names, 1)
    listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    return InputError(
        f"There is no {kind} {name!r} in {place}. "
        + (f"Did you mean {close[0]!r}?" if close else f"Use one of {listed}.")
    )


class Log:
    def __init__(self, root: Folder, cache: Cache) -> None:
        self.root = root
        self.cache = cache
        self._seen: dict[str, tuple[Hashable, Head]] = {}
        self._listed: tuple[Hashable, list[str]] = None, []

    def folder(self, name: str) -> Folder:
        return self.root / f"datasets/{name.lower()}"

    def names(self) -> list[str]:
        """Lists the datasets' folders. One may belong to a dropped dataset, or to a first ingest that failed."""
        listing, (then, names) = self.root.listing_stamp("datasets"), self._listed
        # Where a disk counts a folder's subfolders among its links, a new one cannot be missed.
        if not (names and listing and listing == then and listing.links == 2 + len(names)):
            names = sorted(filter(_NAMES["dataset"][0].fullmatch, self.root.names("datasets")))
            self._listed = listing, names
        return names

    def require_store(self, sought: str) -> None:
        if not self.names():
            raise InputError(
                f"There is no store at {self.root.root}, and so no {sought}. Check the path, or ingest first."
            )

    def head(self, name: str) -> Head | None:
        """Finds the newest version, even if its manifest or one before it has been lost."""
        listing = self.root.listing_stamp(_log(name))
        then, head = self._seen.get(name, (None, None))
        # A folder's time is too coarse to show every commit, so the successor is looked for as well.
        if head and listing and listing == then and not self.root.status(_entry(name, head.version + 1)):
            return head
        entries = filter(None, map(_ENTRY.fullmatch, self.root.names(_log(name))))
        if not (version := max((int(entry[1]) for entry in entries), default=0)):
            return None
        newest = self.at(name, version)
        if newest != head:  # open views hold their own versions, and new ones will not ask for the old
            self.cache.discard((name, head))
        self._seen[name] = listing, newest
        return newest

    def at(self, name: str, version: int) -> Head:
        return Head(
            version, (status := self.root.status(_entry(name, version))) and (status.modified, status.size)
        )

    def heads(self) -> dict[str, Head]:
        return {name: head for name in self.names() if (head := self.head(name))}

    def read(self, name: str, version: int) -> Manifest:
        """Reads a manifest from its file, and never from the cache."""
        path = _entry(name, version)
        manifest = self._read(path, Manifest)
        if (manifest.name.lower(), manifest.version) != (name.lower(), version):
            raise damaged(self.root.locate(path), f"it is version {manifest.version} of {manifest.name!r}")
        return manifest

    def dataset(self, name: str, head: Head) -> Dataset:
        return self.cache.get(
            (name, head),
            lambda: Dataset(self.folder(name), self.read(name, head.version), self.cache),
            lambda dataset: 4000 + 200 * (len(dataset.manifest.snapshots) + len(dataset.manifest.columns)),
        )

    def manifest(self, name: str, head: Head) -> Manifest:
        return self.dataset(name, head).manifest

    def current(self, name: str) -> Manifest | None:
        """The newest manifest, which may be that of a dropped dataset."""
        head = self.head(name)
        return head and self.manifest(name, head)

    def publish(self, manifest: Manifest) -> bool:
        """Commits a manifest. Gives False if another writer took its version first."""
        name, version = manifest.name, manifest.version
        if version == 1:
            self.root.establish(_log(name))
        if not self.root.publish(_entry(name, version), _sealed(manifest)):
            return False
        # Without this mark, losing the newest manifest would bring back the version before it in silence.
        self.root.mark(_entry(name, version, "ack"))
        self.root.discard(_entry(name, version - 1, "ack"))
        return True

    def sync(self, name: str) -> None:
        self.root.sync(_log(name))

    def tag_names(self) -> list[str]:
        names = (name.removesuffix(".json") for name in self.root.names("tags") if name.endswith(".json"))
        return sorted(filter(_NAMES["tag"][0].fullmatch, names))

    def tag(self, name: str) -> Tag:
        if self.root.status(path := _tag(name)) is None:
            self.require_store(f"tag {name!r}")
            raise unknown("tag", name, self.tag_names(), self.root.root)
        tag = self._read(path, Tag)
        if tag.name.lower() != name.lower():
            raise damaged(self.root.locate(path), f"it is the tag {tag.name!r}")
        return tag

    def publish_tag(self, tag: Tag) -> bool:
        self.root.establish("tags")
        if not (published := self.root.publish(_tag(tag.name), _sealed(tag))):
            self.root.sync("tags")  # its writer may have died before syncing
        return published

    def withdraw_tag(self, name: str) -> None:
        """Removes a tag whose creation is about to fail. A tag that was acknowledged is never removed."""
        self.root.remove(_tag(name))

    def _read[Record: (Manifest, Tag)](self, path: str, model: type[Record]) -> Record:
        content, place = self.root.read(path), self.root.locate(path)
        if (stated := _FORMAT.match(content)) and int(stated[1]) > FORMAT:
            raise StoreError(
                f"{place} is in format {int(stated[1])}, and this release reads up to format {FORMAT}. "
                "Upgrade asknown."
            )
        if content != _seal(content[:-_SEAL_BYTES] + b"}"):
            raise damaged(place, "it fails its checksum")
        try:
            return model.model_validate_json(content)
        except ValidationError as error:
            raise damaged(place, error.errors()[0]["msg"]) from None


def _sealed(record: Manifest | Tag) -> bytes:
    return _seal(record.model_dump_json(exclude={"sha256"}).encode())


def _seal(body: bytes) -> bytes:
    """Appends the JSON object's checksum to it, as its last field."""
    return body[:-1] + _SEAL % hashlib.sha256(body).hexdigest().encode()


def _log(name: str) -> str:
    return f"datasets/{name.lower()}/_log"


def _entry(name: str, version: int, kind: str = "json") -> str:
    return f"{_log(name)}/{version:08}.{kind}"


def _tag(name: str) -> str:
    return f"tags/{folded(name, 'tag')}.json"
