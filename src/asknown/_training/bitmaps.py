"""Folds for scikit-learn, kept as a bit for each row until they are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from asknown._time.times import Array


@dataclass(frozen=True, eq=False, repr=False)
class PackedFolds(Sequence[tuple[Array, Array]]):
    """The positions of each fold's training and test rows. It is a sequence of pairs, and a scikit-learn splitter.

    As arrays, hundreds of expanding folds would take hundreds of times the memory of the rows' own positions.
    """

    _packed: Sequence[tuple[Array, Array]]
    """For each fold, a bitmap of the candidates that it trains on, and the candidates that it tests."""
    _places: Array
    """Each candidate's position among the rows."""

    def __len__(self) -> int:
        return len(self._packed)

    def __repr__(self) -> str:
        return f"<{len(self)} folds>"

    def __getitem__(self, fold: Any) -> Any:
        if isinstance(fold, slice):
            return PackedFolds(self._packed[fold], self._places)
        train, test = self._packed[fold]
        return np.sort(self._places[np.flatnonzero(np.unpackbits(train))], kind="stable"), self._places[test]

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Each fold's training and test positions. The arguments are scikit-learn's, and are not used."""
        return iter(self)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds. The arguments are scikit-learn's, and are not used."""
        return len(self)


def packed(positions: Array, length: int) -> Array:
    """A bitmap with these bits set."""
    mask = np.zeros(length, bool)
    mask[positions] = True
    return np.packbits(mask)
