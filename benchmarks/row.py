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

    def prepare(self, root: Path, scale: float, *, reingest: bool = False) -> Path:
        folder = root / f"scale-{scale:g}" / self.name
        _make_once(folder, lambda draft: self.generate(draft, scale))
        if ingest := self.ingest:
            if reingest:
                shutil.rmtree(folder / "store", ignore_errors=True)
            _make_once(folder / "store", lambda draft: ingest(ak.Store(draft), folder))
        return folder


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


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    data: Data
    ours: Contender
    peers: Mapping[str, Contender | Isolated]
    must: float
    aim: float | None = None
    check: Callable[[pd.DataFrame, pd.DataFrame, Path], None] = assert_same
    memory_bound: bool = False
    """Whether our peak memory must be no more than the fastest peer's."""
    floor: Contender | None = None
    """Reads the input and builds an output of the right size, computing nothing."""
    note: str = ""
