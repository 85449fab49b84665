"""The commands that check, tidy and repair a store."""

from typing import Annotated

import typer

import asknown as ak
from asknown._progress import progress
from asknown.cli.arguments import DatasetName, DryRun, Json, MemoryLimit, OutputFormat, StorePath
from asknown.cli.output import show, show_report

AnyDataset = Annotated[str | None, typer.Argument(metavar="DATASET", help="By default, every dataset.")]


def verify(store: StorePath, json: Json = False) -> None:
    """Check every manifest, tag and data file. Exit with 1 if any is missing or damaged."""
    with progress("Verifying"):
        report = ak.Store(store).verify()
    show_report(report, json, ok=report.ok)
    raise typer.Exit(0 if report.ok else 1)


def log(store: StorePath, dataset: AnyDataset = None, form: OutputFormat = None) -> None:
    """List the commits, oldest first."""
    show(ak.Store(store).log(dataset), form)


def compact(store: StorePath, dataset: AnyDataset = None, memory_limit: MemoryLimit = None) -> None:
    """Merge each dataset's files into one. No answer changes."""
    with progress("Compacting"):
        ak.Store(store, memory_limit=memory_limit).compact(dataset)


def vacuum(
    store: StorePath,
    older_than: Annotated[
        str | None, typer.Option(help="Also give up untagged versions replaced this long ago, such as 30d.")
    ] = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Remove the files that failed writers left behind."""
    show_report(ak.Store(store).vacuum(older_than=older_than, dry_run=dry_run), json)


def restore(
    store: StorePath, dataset: DatasetName, version: Annotated[int, typer.Argument(help="As in the log.")]
) -> None:
    """Make an earlier version of a dataset the current one, in a new commit."""
    print(f"{dataset}: version {ak.Store(store).restore(dataset, version)} is as version {version} was")


def drop(store: StorePath, dataset: DatasetName) -> None:
    """Take a dataset out of the store. Tags keep it, and restore brings it back."""
    ak.Store(store).drop(dataset)
