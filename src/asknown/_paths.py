"""Local files that the caller names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from asknown._drafts import replacing
from asknown.errors import InputError, StoreError


def local_path(given: object, example: str) -> Path:
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise InputError(f"{given!r:.80} is not a path. Give a file's name, such as {example!r}.")
    if "://" in text:
        raise InputError(
            f"{text} is a URL, and this takes a local file. Use a local path, and copy the file."
        )
    return Path(os.path.expanduser(text))


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole, or not at all. A link stays a link, and an earlier file's permissions are kept."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}, which is a folder or a device. Give a file's name.")
        with replacing(target) as draft, open(draft, "xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise StoreError(
            f"Cannot write {path}: {error.strerror or error}. Choose a folder that has room and may be written."
        ) from error


def store_beside(folder: Path, place: str) -> str:
    """A store that a file in this folder names."""
    return place if "://" in place else str(folder / os.path.expanduser(place))
