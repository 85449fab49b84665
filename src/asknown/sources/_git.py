"""Each version of a file in a git repository, as a snapshot from when it reached the branch."""

import datetime as dt
import os
import posixpath
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from asknown._model.batch import Batch, Request, Source
from asknown.errors import InputError
from asknown.sources._files import open_bytes
from asknown.sources._frames import MaySplit
from asknown.sources._recognise import file
from asknown.sources._sheet import Sheet
from asknown.sources._versions import History, Version, dated_by_commit, in_sequence

_ASSUMPTION = "Each version of the file is taken as released when it was committed or merged to its branch."
_RAW = ("--raw", "-z", "--no-abbrev", "--find-renames", "--no-relative")
_CHANGE = re.compile(
    r"(?:(?P<commit>\w{40,})\0\n)?:\d+ (?P<mode>\d+) \w+ (?P<blob>\w+) "
    r"(?:(?P<moved>[RC])\d*\0(?P<before>[^\0]*)|[A-Z])\0(?P<path>[^\0]*)\0"
)
_LFS_POINTER = b"version https://git-lfs"


def git(
    repository: str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    branch: str = "HEAD",
    skip: Sequence[str] = (),
    reader: Callable[..., Source] = file,
    **options: Any,
) -> Source:
    """Each version of a file, as a snapshot at the time of the commit that brought it to the branch.

    Args:
        repository: The folder of a clone. It is not pulled, and uncommitted changes are not read.
        path: The file, from that folder, under any name that it has had on the branch.
        branch: Such as `origin/main`. The default is the one that is checked out.
        skip: The commits whose version of the file is broken, by the start of their hashes.
        reader: Another of `ak.sources`, if the file's layout is not to be recognised.
        options: For that reader.

    Examples:
        >>> from pathlib import Path
        >>> from subprocess import run
        >>> import asknown as ak
        >>> git = ["git", "-c", "user.name=example", "-c", "user.email=example@example.invalid"]
        >>> _ = run([*git, "init", "--quiet", "clone"], check=True)
        >>> for cases in (10, 12):
        ...     _ = Path("clone/cases.csv").write_text(f"state,cases\\nNY,{cases}")
        ...     for step in (["add", "cases.csv"], ["commit", "--quiet", "--message=Update"]):
        ...         _ = run([*git, *step], cwd="clone", check=True)
        >>> store = ak.Store("example.store")
        >>> print(store.ingest("cases", ak.sources.git("clone", "cases.csv"), keys=["state"]))
        cases: 1 new, 1 revised, 0 withdrawn, 0 unchanged (version 1)
    """
    if not all(isinstance(each, str | os.PathLike) for each in (repository, path)):
        raise InputError("ak.sources.git takes the folder of a repository, and the path of one file in it.")
    if isinstance(skip, str) or not all(re.fullmatch(r"[0-9a-f]{4,}", str(each)) for each in skip):
        raise InputError(f'skip={skip!r:.80} is not a list of commits. Write it like skip=["3f2a9c1"].')
    reader([], **options)  # checks the options, and reads nothing
    clone = _Repository(Path(repository).expanduser())

    def versions() -> list[Version]:
        inside = posixpath.normpath(clone.text("rev-parse", "--show-prefix").strip() + Path(path).as_posix())
        tip = clone.text("rev-parse", "--verify", "--end-of-options", f"{branch}^{{commit}}").strip()
        times, shared = clone.commit_times(tip), dict[str, Any]()
        found = []
        for change in clone.changes(tip, inside)[::-1]:
            if not change.commit.startswith(tuple(skip)):
                name = f"{change.path} at commit {change.commit[:10]}"
                blob = _Blob(clone, change, name, shared)
                table = _advising(reader(blob, **options), change.commit[:10]) if change.exists else None
                found.append(Version(name, times[change.commit], table, (_ASSUMPTION,), blob.fetch))
        if not found:
            raise InputError(
                f"No commit on {branch} in {clone.folder} has a file {os.fspath(path)}. Check its path."
            )
        return found

    return History(versions)


class _Change(NamedTuple):
    commit: str
    mode: str
    blob: str
    moved: str
    """R for a rename, and C for a copy."""
    before: str
    path: str

    @property
    def exists(self) -> bool:
        return int(self.mode) != 0


@dataclass(frozen=True)
class _Repository:
    folder: Path

    def run(self, *arguments: str) -> bytes:
        command = ["git", "-C", os.fspath(self.folder), *arguments]
        try:
            done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
        except FileNotFoundError:
            raise InputError("Reading a repository needs the program git. Install it.") from None
        if done.returncode:
            reason = " ".join(os.fsdecode(done.stderr).split()).rstrip(".")
            raise InputError(
                f"git cannot read {self.folder} ({reason}). Check the repository and the branch."
            )
        return done.stdout

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments))

    def commit_times(self, tip: str) -> dict[str, dt.datetime]:
        """Only first parents were ever the branch's tip. Work on another branch arrived with its merge."""
        words = self.text("rev-list", "--first-parent", "--reverse", "--timestamp", tip, "--").split()
        times = (dt.datetime.fromtimestamp(int(seconds), dt.UTC) for seconds in words[::2])
        return dict(zip(words[1::2], in_sequence(times), strict=True))

    def changes(self, tip: str, path: str) -> list[_Change]:
        """Newest first, through renames in both directions."""
        log = ("log", "--first-parent", "--diff-merges=first-parent", "--root", "--follow", "--format=%H")
        found: list[_Change] = []
        for change in self._raw(*log, "--no-show-signature", *_RAW, tip, "--", f":(top,literal){path}"):
            if change.path != (path if not found else found[-1].before or found[-1].path):
                raise InputError(
                    f"{path} is a folder of {self.folder}. Give one file in it, such as {change.path}."
                )
            found.append(change)
            if change.moved == "C":  # the earlier history is that of another file, which is still there
                break
        if found and not found[0].exists:
            gone = found[0].commit
            for change in self._raw("diff-tree", "-r", *_RAW, f"{gone}^", gone):
                if change.before == path:
                    return self.changes(tip, change.path)
        return found

    def _raw(self, *arguments: str) -> list[_Change]:
        return [_Change(**match.groupdict("")) for match in _CHANGE.finditer(self.text(*arguments))]


@dataclass(frozen=True)
class _Blob:
    repository: _Repository
    change: _Change
    name: str
    shared: dict[str, Any]
    fetched: list[bytes] = field(default_factory=list)
    """The content, from when it is fetched until it is read."""

    def fetch(self) -> None:
        if self.change.exists and not self.fetched:
            self.fetched.append(self.repository.run("cat-file", "blob", self.change.blob))

    def open_sheets(self, blank: Sheet, may_split: MaySplit) -> Iterator[Sheet]:
        sheet = replace(blank, origin=self.name, path=Path(self.change.path), shared=self.shared)
        self.fetch()
        data = self.fetched.pop()
        if not self.change.mode.startswith("100") or data.startswith(_LFS_POINTER):
            raise sheet.refuse("it is a link or a Git LFS pointer, and the data is not in the repository.")
        return map(dated_by_commit, open_bytes(data, Path(self.change.path), sheet))


def _advising(source: Source, commit: str) -> Source:
    def read(request: Request) -> Iterator[Batch]:
        try:
            yield from source.read(request)
        except InputError as error:
            raise InputError(f"{error} To leave that version out, give skip=[{commit!r}].") from error

    return Source(read)
