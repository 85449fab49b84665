"""The caller's keys in a table of findings."""

import pandas as pd


def beside(keys: pd.DataFrame, findings: pd.DataFrame) -> pd.DataFrame:
    """A key that shares a finding's name gets `_key` after it."""
    return pd.concat([keys.rename(columns={name: f"{name}_key" for name in findings}), findings], axis=1)
