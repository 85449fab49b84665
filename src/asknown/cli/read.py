"""Commands that read a view."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from asknown.cli.arguments import AsOf, AtTag, DatasetName, Format, OutputFormat, StorePath, open_view, pairs
from asknown.cli.output import harmless, progress, show, show_json
from asknown.errors import StoreError

if TYPE_CHECKING:
    from asknown.view import View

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
    from asknown.description import Catalog

    view = open_view(store, as_of, tag)
    catalog = view.describe() if dataset is None else Catalog({dataset: view.describe(dataset)})
    if not catalog:
        raise StoreError(f"{store} holds no dataset. Check the path, or ingest first.")
    if form == Format.json:
        show_json([description.to_dict() for description in catalog.values()])
    elif form == Format.csv:
        show(catalog.to_pandas(), form)
    else:
        print(harmless(repr(catalog)))


def read(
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
    """Show a dataset as it stood at a cutoff."""
    view = open_view(store, as_of, tag)
    with progress(f"Reading {dataset}"):
        frame = view.read(
            dataset, keys=_keys(view, dataset, key), columns=column or None, start=start, end=end
        )
    show(frame, form)


def history(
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
    """Show every change up to a cutoff, with when it was released and superseded."""
    view = open_view(store, as_of, tag)
    with progress(f"Reading {dataset}"):
        frame = view.history(
            dataset, keys=_keys(view, dataset, key), columns=column or None, start=start, end=end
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


def _keys(view: "View", dataset: str, given: list[str] | None) -> dict[str, list[Any]]:
    types, keys = view.describe(dataset).key_types, dict[str, list[Any]]()
    for name, value in pairs(given, "--key"):
        is_number = types.get(name) == "integer" and re.fullmatch(r"-?[0-9]{1,19}", value)
        keys.setdefault(name, []).append(int(value) if is_number else value)
    return keys
