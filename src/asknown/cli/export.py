"""The command that writes a dataset out."""

import sys
from typing import Annotated

import typer

from asknown.cli.arguments import AsOf, AtTag, DatasetName, StorePath, open_view
from asknown.cli.output import complain, progress


def export(
    store: StorePath,
    dataset: DatasetName,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="A .csv or .parquet file. By default CSV is printed.")
    ] = None,
    layout: Annotated[str, typer.Option(help="long, which is ALFRED's form, or matrix.")] = "long",
    column: Annotated[str | None, typer.Option(help="Just this value column.")] = None,
    as_of: AsOf = None,
    tag: AtTag = None,
) -> None:
    """Write a dataset's vintages, up to a cutoff, in a form that ingests back."""
    from asknown import _export

    view = open_view(store, as_of, tag)
    with progress(f"Exporting {dataset}"):
        table = _export.export_table(view, dataset, layout=layout, column=column)
        if output is not None:
            _export.write_file(table, output)
    if output is None:
        _export.write_csv(table, sys.stdout)
    if not (output or "").lower().endswith(".parquet"):
        complain("Note", f"CSV holds no spec. To ingest it back, give {_export.ingest_flags(view, dataset)}")
