"""The command that finds leaks."""

from typing import Annotated

import typer

from asknown._progress import progress
from asknown.cli.arguments import Format
from asknown.cli.output import complain, show, show_table
lazy from asknown.builds import audit_file

RecipePath = Annotated[
    str,
    typer.Argument(metavar="RECIPE", help="A TOML file as for build: store, cutoff, features and labels."),
]
TablePath = Annotated[
    str | None, typer.Argument(metavar="TABLE", help="Your table. By default the recipe's file of decisions.")
]
Tolerance = Annotated[float, typer.Option(help="Numbers this close are equal, as in a rounded table.")]


def audit(
    recipe: RecipePath,
    table: TablePath = None,
    tolerance: Tolerance = 0.0,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on stale and unexplained cells too.")
    ] = False,
    form: Annotated[Format | None, typer.Option("--format", help="List every cell that differs.")] = None,
) -> None:
    """Compare each cell of a table with what was known at its decision. Exits with 1 on a leak."""

    with progress("Auditing"):
        result = audit_file(recipe, table, tolerance)
    if form is not None:
        show(result.cells, form)
        complain("Audit", result.summary())
    else:
        print(result.summary(), end="\n\n")
        show_table(result.counts.reset_index())
        if result.differences:
            print()
            show_table(result.examples())
    if result.differences if strict else result.leaks:
        raise typer.Exit(1)
