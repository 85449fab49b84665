"""Arguments that several commands share."""

import re
from enum import StrEnum
from typing import Annotated, Any

import typer

from asknown.errors import InputError
lazy from asknown.store import Store
lazy from asknown.view import View


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


StorePath = Annotated[str, typer.Argument(metavar="STORE", help="The store's folder or URL.")]
DatasetName = Annotated[str, typer.Argument(metavar="DATASET", help="The dataset's name.")]
AsOf = Annotated[str | None, typer.Option(help="The cutoff: a date, or a timestamp with a zone. Inclusive.")]
AtTag = Annotated[str | None, typer.Option("--tag", help="Read the state that this tag names.")]
OutputFormat = Annotated[
    Format | None, typer.Option("--format", help="By default a table, or CSV for a pipe.")
]
Json = Annotated[bool, typer.Option("--json", help="Report in JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, but change nothing.")]
MemoryLimit = Annotated[str | None, typer.Option(help="Such as 4GB. Larger work is spilled to disk.")]


def open_view(store: str, as_of: str | None, tag: str | None) -> View:

    return (Store(store) if tag is None else Store(store).at(tag)).as_of(as_of)


def pairs(items: list[str] | None, flag: str) -> list[tuple[str, str]]:
    """Each `NAME=VALUE`."""
    for item in items or ():
        if "=" not in item:
            raise InputError(f"{flag} {item!r} has no '='. Write it as {flag} NAME=VALUE.")
    return [(name, value) for name, _, value in (item.partition("=") for item in items or ())]


def typed_keys(view: View, dataset: str, given: list[str] | None) -> dict[str, list[Any]]:
    types, keys = view.describe(dataset).key_types, dict[str, list[Any]]()
    for name, value in pairs(given, "--key"):
        is_number = types.get(name) == "integer" and re.fullmatch(r"-?[0-9]{1,19}", value)
        keys.setdefault(name, []).append(int(value) if is_number else value)
    return keys
