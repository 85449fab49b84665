"""Which rows belong to the same entity."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def entity_numbers(keys: Mapping[str, Any], length: int) -> np.ndarray:
    """A number for each row's entity, from Arrow columns of keys."""
    if not keys:
        return np.zeros(length, int)
    frame = pd.DataFrame({name: column.to_pandas() for name, column in keys.items()})
    return frame.groupby(list(keys), sort=False, observed=True, dropna=False).ngroup().to_numpy()
