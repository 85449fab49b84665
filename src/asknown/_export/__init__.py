"""A dataset on its way out, in a form that ingests back."""

import json
import os
import shlex
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from asknown._export.long import long_table
from asknown._export.matrix import matrix_table, vintage_matrix
from asknown._model.spec import column_names
from asknown._paths import local_path, writing
from asknown._readable import Readable
from asknown._text import write_csv
from asknown.description import Description
from asknown.errors import InputError
from asknown.sources._frames import EXPORT_METADATA
from asknown.sources._options import require_choice

__all__ = ["export_file", "export_table", "ingest_flags", "vintage_matrix"]

_LAYOUTS = {"long": long_table, "matrix": matrix_table}


def export_table(view: Readable, name: str, *, layout: str = "long", column: str | None = None) -> pa.Table:
    """With the dataset's spec and assumptions as its metadata, which Parquet keeps."""
    require_choice("layout", layout, list(_LAYOUTS))
    described = view.describe(name)
    metadata = json.dumps({"spec": _spec(described), "assumptions": list(described.assumptions)})
    return _LAYOUTS[layout](view, described, column).replace_schema_metadata({EXPORT_METADATA: metadata})


def export_file(view: Readable, name: str, target: str | os.PathLike[str], **options: Any) -> None:
    """The options are those of `export_table`."""
    path = local_path(target, f"{name}.parquet")
    write = {".csv": _write_csv, ".parquet": pq.write_table}.get(path.suffix.lower())
    if write is None:
        raise InputError(
            f"Cannot tell what to write from the name {path.name!r}. End it in .csv or .parquet."
        )
    with writing(path) as file:
        write(export_table(view, name, **options), file)


def ingest_flags(view: Readable, name: str) -> str:
    """What a CSV file cannot say of itself, as options of `asknown ingest`."""
    spec = _spec(view.describe(name))
    spec = {"key": spec.pop("keys"), **spec}
    given = [(option, value) for option, values in spec.items() for value in column_names(values)]
    return " ".join(f"--{option.replace('_', '-')} {shlex.quote(value)}" for option, value in given if value)


def _spec(described: Description) -> dict[str, Any]:
    return {k: value for k, value in described._settings.items() if value is not None or k == "timezone"}


def _write_csv(table: pa.Table, file: BinaryIO) -> None:
    write_csv(table, lambda text: file.write(text.encode()))
