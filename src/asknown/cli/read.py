"""Commands that read a view."""

from collections.abc import Callable
from typing import Annotated

import typer

from asknown._progress import progress
from asknown.cli.arguments import (
    AsOf,
    AtTag,
    DatasetName,
    Format,
    OutputFormat,
    StorePath,
    open_view,
    typed_keys,
)
from asknown.cli.output import say, show, show_json
from asknown.errors import StoreError
lazy from asknown.description import Catalog

Keys = Annotated[list[str] | None, typer.Option("--key", help="KEY=VALUE: only these entities. Repeatable.")]
Columns = Annotated[list[str] | None, typer.Option("--column", help="Only these value columns. Repeatable.")]
Start = Annotated[str | None, typer.Option(help="The first period.")]
End = Annotated[str | None, typer.Option(help="The last period.")]


def describe(
    store: StorePath,
    dataset: Annotated[str | None, typer.Argument(help="By default, every dataset.")] = None,
    as_of: AsOf = None,
    tag: AtTag = None,
    form: Annotated[Format | None, typer.Option("--format", help="By default, text.")] = None,
) -> None:
    """Show each dataset's spec, coverage, vintages and assumptions."""

    view = open_view(store, as_of, tag)
    catalog = view.describe() if dataset is None else Catalog({dataset: view.describe(dataset)})
    if not catalog:
        raise StoreError(f"{store} holds no dataset. Check the path, or ingest first.")
    if form == Format.json:
        show_json([description.to_dict() for description in catalog.values()])
    elif form == Format.csv:
        show(catalog.to_pandas(), form)
    else:
        say(repr(catalog))


def _table_command(method: str, description: str) -> Callable[..., None]:
    def command(
        store: StorePath,
        dataset: DatasetName,
        as_of: AsOf = None,
        tag: AtTag = None,
        key: Keys = None,
        column: Columns = None,
        start: Start = None,
        end: End = None,
        form: OutputFormat = None,
    ) -> None:
        view = open_view(store, as_of, tag)
        keys = typed_keys(view, dataset, key)
        with progress(f"Reading {dataset}"):
            frame = getattr(view, method)(dataset, keys=keys, columns=column or None, start=start, end=end)
        show(frame, form)

    command.__name__, command.__doc__ = method, description
    return command


read = _table_command("read", "Show a dataset as it stood at a cutoff.")
history = _table_command(
    "history", "Show every change up to a cutoff, with when it was released and superseded."
)


def changes(
    store: StorePath,
    dataset: DatasetName,
    since: Annotated[str, typer.Option(help="The earlier time: a date, or a timestamp with a zone.")],
    as_of: AsOf = None,
    tag: AtTag = None,
    key: Keys = None,
    column: Columns = None,
    form: OutputFormat = None,
) -> None:
    """Show each value that is new, revised or withdrawn since an earlier time."""
    view = open_view(store, as_of, tag)
    with progress(f"Reading {dataset}"):
        frame = view.changes(
            dataset, since=since, keys=typed_keys(view, dataset, key), columns=column or None
        )
    show(frame, form)


def sql(
    store: StorePath,
    query: Annotated[str, typer.Argument(help="DuckDB SQL, in which each dataset is a table.")],
    as_of: AsOf = None,
    tag: AtTag = None,
    form: OutputFormat = None,
) -> None:
    """Query the datasets as they stood at a cutoff."""
    with progress("Querying"):
        frame = open_view(store, as_of, tag).sql(query)
    show(frame, form)
