"""A user's SQL, on a connection that is given only the cut-off data and can reach nothing else."""

import re
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from asknown._query.sql_tables import SqlTable
from asknown._storage.budget import Budget, cores
from asknown._storage.dataset import Dataset
from asknown.errors import InputError

_HISTORY = "_history"
# DuckDB needs about this much for each thread, however small the data.
_THREAD_BYTES = 128 * 2**20


def mentioned(query: str, names: Sequence[str]) -> list[str]:
    """The datasets that the query's text names, or all of them if it names none, as `SHOW TABLES` does."""
    found = [
        name for name in names if re.search(rf"\b{re.escape(name)}({_HISTORY})?\b", query, re.IGNORECASE)
    ]
    return found or list(names)


def run(
    query: str,
    times: Mapping[Dataset, int],
    parameters: Sequence[Any] | Mapping[str, Any] | None,
    budget: Budget,
) -> pd.DataFrame:
    """Runs the query over these datasets, each up to its own release time."""
    # The vintages come last, so that a dataset whose own name ends in _history keeps that name.
    tables = {
        dataset.name + suffix: SqlTable(dataset, time, budget, history=bool(suffix))
        for suffix in (_HISTORY, "")
        for dataset, time in times.items()
    }
    with ExitStack() as stack:
        for table in tables.values():
            stack.enter_context(closing(table))
        connection = stack.enter_context(_connect(budget))
        for name, table in tables.items():
            connection.register(name, table)
        try:
            if not connection.extract_statements(query):
                raise InputError(
                    f"{query!r:.80} holds no statement. Give one, such as 'SELECT * FROM unrate'."
                )
            return connection.execute(query, parameters).df()
        except duckdb.Error as error:
            faults = (table.fault for table in tables.values() if table.fault)
            raise next(faults, None) or _refusal(error, budget) from None


def _connect(budget: Budget) -> duckdb.DuckDBPyConnection:
    """Half of the memory is DuckDB's, and the scans have the rest. It makes and removes the spill folder itself."""
    memory = max(budget.limit // 2, _THREAD_BYTES)
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": f"{memory}B",
            "threads": min(cores(), memory // _THREAD_BYTES),
            "temp_directory": str(Path(tempfile.gettempdir(), f"asknown-{secrets.token_hex(8)}")),
        }
    )
    connection.execute("SET enable_external_access = false")
    connection.execute("SET python_enable_replacements = false")  # else a caller's variables are tables
    connection.execute("SET TimeZone = 'UTC'")
    connection.execute("SET Calendar = 'gregorian'")
    connection.execute("SET lock_configuration = true")
    return connection


def _refusal(error: duckdb.Error, budget: Budget) -> InputError:
    if isinstance(error, duckdb.PermissionException):
        return InputError(f"SQL on a view can read only its datasets, by name. {error}")
    if isinstance(error, duckdb.OutOfMemoryException):
        return InputError(
            f"The query needs more than the store's memory limit of {budget.limit:,} bytes, for work that "
            "cannot be spilled to disk. Open the store with a larger memory_limit=."
        )
    return InputError(str(error))
