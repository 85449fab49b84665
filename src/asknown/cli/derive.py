"""The command that derives a dataset from others with SQL."""

from typing import Annotated

import typer

from asknown.cli.arguments import DatasetName, DryRun, Json, MemoryLimit, StorePath
from asknown.cli.output import show_report
lazy from asknown.store import Store


def derive(
    store: StorePath,
    dataset: DatasetName,
    query: Annotated[str, typer.Argument(help="DuckDB SQL, in which each input is a table.")],
    inputs: Annotated[list[str], typer.Option("--input", help="A dataset that the query reads. Repeatable.")],
    times: Annotated[
        list[str] | None, typer.Option("--time", help="A vintage, if not one for each release. Repeatable.")
    ] = None,
    key: Annotated[list[str] | None, typer.Option(help="A column that names the entity. Repeatable.")] = None,
    frequency: Annotated[str | None, typer.Option(help="Y, Q, M, W-SAT, D, h, irregular or records.")] = None,
    dated_by: Annotated[str | None, typer.Option(help="day or instant.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as America/New_York.")] = None,
    release_time: Annotated[
        str | None, typer.Option(help="When a day's release is out, such as 08:30.")
    ] = None,
    on_conflict: Annotated[str, typer.Option(help="refuse, or let a period's last row win.")] = "refuse",
    memory_limit: MemoryLimit = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Run a query inside each vintage of some datasets, and store its results as a dataset."""

    report = Store(store, memory_limit=memory_limit).derive(
        dataset,
        query,
        inputs,
        times or None,
        keys=key or None,
        frequency=frequency,
        dated_by=dated_by,
        timezone=timezone,
        release_time=release_time,
        on_conflict=on_conflict,
        dry_run=dry_run,
    )
    show_report(report, json)
