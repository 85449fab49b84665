"""What the audit, the exports and other work below `View` need of one."""

from collections.abc import Mapping
from typing import Any, Protocol

import pandas as pd

from asknown._model.expr import Expr
from asknown._query.cutoff import Cutoff
from asknown._storage.budget import Budget
from asknown._storage.dataset import Dataset
from asknown._storage.state import StoreState
from asknown.description import Description


class Readable(Protocol):
    """A store's datasets as of a cutoff. `View` is one, and documents these methods."""

    _state: StoreState
    _cutoff: Cutoff
    _budget: Budget

    def read(
        self, name: str | Mapping[str, Expr], *, keys: Any = None, start: Any = None, end: Any = None
    ) -> pd.DataFrame: ...
    def history(self, name: str, *, keys: Any = None, columns: Any = None) -> pd.DataFrame: ...
    def releases(self, name: str, *, keys: Any = None) -> pd.DataFrame: ...
    def describe(self, name: str) -> Description: ...
    def _time(self, dataset: Dataset) -> int: ...
