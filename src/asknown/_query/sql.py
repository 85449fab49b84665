"""A user's SQL, on a connection that holds only the cut-off data and can reach nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from asknown.errors import InputError

_SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}


def run(
    query: str, tables: Mapping[str, pa.Table], parameters: Sequence[Any] | Mapping[str, Any] | None
) -> pd.DataFrame:
    with duckdb.connect(config=_SETTINGS) as connection:
        connection.execute("SET python_enable_replacements = false")  # else a caller's variables are tables
        connection.execute("SET TimeZone = 'UTC'")
        connection.execute("SET Calendar = 'gregorian'")
        connection.execute("SET lock_configuration = true")
        for name, table in tables.items():
            connection.register(name, table)
        try:
            if not connection.extract_statements(query):
                raise InputError(
                    f"{query!r:.80} holds no statement. Give one, such as 'SELECT * FROM unrate'."
                )
            return connection.execute(query, parameters).df()
        except duckdb.PermissionException as error:
            raise InputError(f"SQL on a view can read only its datasets, by name. {error}") from None
        except duckdb.Error as error:
            raise InputError(str(error)) from None
