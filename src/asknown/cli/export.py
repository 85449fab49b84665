"""The command that writes a dataset out."""

import sys
from typing import Annotated

import typer

from asknown._progress import progress
from asknown.cli.arguments import AsOf, AtTag, DatasetName, StorePath, open_view
from asknown.cli.output import complain
lazy from asknown import _export
lazy from asknown._text import write_csv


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

    view = open_view(store, as_of, tag)
    with progress(f"Exporting {dataset}"):
        if output is None:
            table = _export.export_table(view, dataset, layout=layout, column=column)
        else:
            _export.export_file(view, dataset, output, layout=layout, column=column)
    if output is None:
        write_csv(table, sys.stdout.write)
    if not (output or "").lower().endswith(".parquet"):
        complain("Note", f"CSV holds no spec. To ingest it back, give {_export.ingest_flags(view, dataset)}")
