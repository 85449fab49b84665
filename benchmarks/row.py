"""What a row of the benchmark is made of."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import asknown as ak

JOBS = Path(__file__).resolve().parents[2] / "shared" / "jobs"
"""Real data, which is kept beside the repository and may be absent."""

Contender = Callable[[Path], Callable[[], Any]]
"""Given the data's folder, does the untimed set-up and returns the call to time.

That call returns a pandas frame or, where the answer is not the work, a function that gives one.
"""


@dataclass(frozen=True)
class Data:
    """Seeded files for the peers, and a store of the same releases for us."""

    name: str
    generate: Callable[[Path, float], None]
    ingest: Callable[[ak.Store, Path], None] | None = None
    source: Path | None = None
    """The real file that it is made from, if any."""

    @property
    def is_absent(self) -> bool:
        return self.source is not None and not self.source.exists()

    def prepare(self, root: Path, scale: float, *, reingest: bool = False) -> Path:
        folder = root / f"scale-{scale:g}" / self.name
        _make_once(folder, lambda draft: self.generate(draft, scale))
        if reingest:
            shutil.rmtree(folder / "store", ignore_errors=True)
        self.make_store(folder)
        return folder

    def make_store(self, folder: Path) -> None:
        if ingest := self.ingest:
            _make_once(folder / "store", lambda draft: ingest(ak.Store(draft), folder))


def copy_for_release(folder: Path) -> Path:
    """A folder with links to the same files, in which the release keeps a store of its own format."""

    def link(draft: Path) -> None:
        for file in folder.glob("*.parquet"):
            (draft / file.name).hardlink_to(file)

    _make_once(folder / "release", link)
    return folder / "release"


def _make_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """An interrupted run leaves only a draft, which is never mistaken for the data."""
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        fill(draft)
        draft.rename(folder)


def assert_same(ours: pd.DataFrame, theirs: pd.DataFrame, folder: Path) -> None:
    """The same columns, row order and nulls, and the same values but for rounding."""
    assert sorted(ours) == sorted(theirs), f"columns differ: {list(ours)} and {list(theirs)}"
    assert len(ours) == len(theirs) > 0, f"{len(ours)} rows against {len(theirs)}"
    for name in ours:
        assert ours[name].notna().any(), f"{name} is all null, so comparing it shows nothing"
        mine, other = _comparable(ours[name]), _comparable(theirs[name])
        if mine.dtype.kind == "f":
            np.testing.assert_allclose(mine, other, rtol=1e-7, atol=1e-7, err_msg=name)
        else:
            np.testing.assert_array_equal(mine, other, err_msg=name)


def _comparable(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        return column.to_numpy("datetime64[us]")
    if pd.api.types.is_string_dtype(column):
        return column.to_numpy(object)
    return column.to_numpy(float, na_value=np.nan)


@dataclass(frozen=True)
class Isolated:
    """A peer in `benchmarks/isolated`, which has a module and a requirement file of this name."""

    name: str
    function: str = "contender"


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    data: Data
    ours: Contender
    peers: Mapping[str, Contender | Isolated]
    must: float | None = None
    aim: float | None = 2
    """Both are against the fastest peer, or the release if there is none. No row may be slower than the release."""
    release: Contender | None = None
    """What the release runs, if it cannot run `ours`."""
    is_in_release: bool = True
    """Whether the release is timed too. It cannot do the work of some rows."""
    check: Callable[[pd.DataFrame, pd.DataFrame, Path], None] = assert_same
    memory_bound: bool = False
    """Whether our peak memory must be no more than the fastest peer's."""
    floor: Contender | None = None
    """Reads the input and builds an output of the right size, computing nothing."""
    note: str = ""
