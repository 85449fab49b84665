"""Each dataset's log of manifests, and the store's tags."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar

from pydantic import ValidationError

from asknown._model.manifest import FORMAT, Manifest, Tag
from asknown._storage.cache import Cache
from asknown._storage.dataset import Dataset
from asknown._storage.folder import Folder
from asknown.errors import InputError, StoreError

_NAMES = {
    "dataset": (re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,99}"), "_ and -"),
    "tag": (re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,98}[A-Za-z0-9_-])?"), "_, - and inner dots"),
}
_ENTRY = re.compile(r"([0-9]+)\.json")

Record = TypeVar("Record", Manifest, Tag)


class Head(NamedTuple):
    """A version that exists, whose manifest need not have been read."""

    version: int
    stamp: Hashable
    """Tells it from the same version of a store that was deleted and made again."""


def folded(name: object, kind: str = "dataset") -> str:
    """The name as it is filed. Names that differ only by case are one name, as on some disks."""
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
        self._seen: dict[str, int] = {}

    def folder(self, name: str) -> Folder:
        return self.root / f"datasets/{name.lower()}"

    def versions(self, name: str) -> list[int]:
        entries = map(_ENTRY.fullmatch, self.root.list(f"datasets/{name.lower()}/_log"))
        return sorted(int(entry[1]) for entry in entries if entry)

    def head(self, name: str) -> Head | None:
        """The newest version. Manifests are never deleted, so it is the one with no successor."""
        version = self._seen.get(name)
        if version and self.root.stamp(_entry(name, version + 1)) is None:
            if stamp := self.root.stamp(_entry(name, version)):
                return Head(version, stamp)
        if not (versions := self.versions(name)):
            return None
        self._seen[name] = versions[-1]
        return self.at(name, versions[-1])

    def at(self, name: str, version: int) -> Head:
        return Head(version, self.root.stamp(_entry(name, version)))

    def heads(self) -> dict[str, Head]:
        names = filter(_NAMES["dataset"][0].fullmatch, self.root.list("datasets"))
        return {name: head for name in names if (head := self.head(name))}

    def dataset(self, name: str, head: Head) -> Dataset:
        return self.cache.get(
            (name, head),
            lambda: Dataset(self.folder(name), self._read(_entry(name, head.version), Manifest), self.cache),
            lambda dataset: 4000 + 200 * (len(dataset.manifest.snapshots) + len(dataset.manifest.columns)),
        )

    def manifest(self, name: str, head: Head) -> Manifest:
        return self.dataset(name, head).manifest

    def current(self, name: str) -> Manifest | None:
        """The newest manifest, which may be that of a dropped dataset."""
        head = self.head(name)
        return head and self.manifest(name, head)

    def publish(self, manifest: Manifest) -> bool:
        """False if another writer took this version first."""
        name = manifest.name.lower()
        published = self.root.publish(_entry(name, manifest.version), manifest.model_dump_json().encode())
        if published:
            self._seen[name] = manifest.version
        return published

    def tag_names(self) -> list[str]:
        return sorted(name.removesuffix(".json") for name in self.root.list("tags") if name.endswith(".json"))

    def tag(self, name: str) -> Tag:
        path = f"tags/{folded(name, 'tag')}.json"
        if self.root.stamp(path) is None:
            raise unknown("tag", name, self.tag_names(), self.root.root)
        return self._read(path, Tag)

    def publish_tag(self, tag: Tag) -> bool:
        return self.root.publish(f"tags/{folded(tag.name, 'tag')}.json", tag.model_dump_json().encode())

    def _read(self, path: str, model: type[Record]) -> Record:
        content = self.root.read(path)
        try:
            return model.model_validate_json(content)
        except ValidationError as error:
            for fault in error.errors():
                if fault["loc"] == ("format",):
                    raise StoreError(
                        f"{self.root.locate(path)} is in format {json.dumps(fault['input'])}, and this "
                        f"release reads format {FORMAT}. Upgrade asknown."
                    ) from None
            raise StoreError(
                f"{self.root.locate(path)} is damaged: {error.errors()[0]['msg']}. Restore it from a copy."
            ) from None


def _entry(name: str, version: int) -> str:
    return f"datasets/{name.lower()}/_log/{version:08}.json"
