"""Commands that make training sets."""

from typing import Annotated

import typer

from asknown._progress import progress
from asknown.cli.arguments import MemoryLimit
from asknown.cli.output import say
lazy from asknown import builds


def build(
    recipe: Annotated[
        str, typer.Argument(help="A TOML file: store, cutoff, decisions, features and labels.")
    ],
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="Without it, only explain the plan.")
    ] = None,
    memory_limit: MemoryLimit = None,
) -> None:
    """Write a training set to Parquet, with the manifest that can build it again."""

    with progress("Building"):
        training = builds.build(recipe, memory_limit=memory_limit)
        if output is not None:
            training.to_parquet(output)
    say(training.explain() if output is None else f"Wrote {len(training):,} rows to {output}.")


def rebuild(
    built: Annotated[str, typer.Argument(help="A Parquet file from build or to_parquet().")],
    output: Annotated[str | None, typer.Option("--output", "-o", help="Without it, only check.")] = None,
    store: Annotated[str | None, typer.Option(help="Where the store is now, if it has moved.")] = None,
    memory_limit: MemoryLimit = None,
) -> None:
    """Build a training set again from its manifest, and check that it is the same table."""

    with progress("Rebuilding"):
        training = builds.rebuild(built, store=store, memory_limit=memory_limit)
        if output is not None:
            training.to_parquet(output)
    say(f"Rebuilt the same {len(training):,} rows" + ("." if output is None else f" in {output}."))
