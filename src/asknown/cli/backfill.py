"""The command that keeps a store current."""

from contextlib import ExitStack
from dataclasses import asdict
from typing import Annotated

import typer

from asknown._progress import progress
from asknown.cli.arguments import DryRun, Json, MemoryLimit
from asknown.cli.output import say, show_json
lazy from asknown._backfill import BackfillError, store_of
lazy from asknown.store import Store


def backfill(
    plan: Annotated[str, typer.Argument(help="A sources.toml.")],
    store: Annotated[str | None, typer.Option(help="The store, if not the one that the plan names.")] = None,
    only: Annotated[list[str] | None, typer.Option(help="Just this dataset. Repeatable.")] = None,
    until: Annotated[str | None, typer.Option(help="The last FRED vintage to fetch.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Read every file and vintage again.")] = False,
    on_conflict: Annotated[str | None, typer.Option(help="refuse, or let the last value stated win.")] = None,
    memory_limit: MemoryLimit = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Bring every dataset of a plan up to date. A source that fails does not stop the rest."""

    with ExitStack() as shown:

        def starting(name: str, done: int, total: int) -> None:
            shown.close()
            shown.enter_context(progress(f"Loading {name} ({done + 1} of {total})"))

        try:
            report = Store(store_of(plan) if store is None else store, memory_limit=memory_limit).backfill(
                plan,
                only=only,
                until=until,
                full=full,
                on_conflict=on_conflict,
                dry_run=dry_run,
                progress=starting,
            )
        except BackfillError as error:
            report = error.report
    if json:
        show_json([asdict(outcome) for outcome in report.outcomes])
    else:
        say(report)
    if report.failures:
        raise BackfillError(report)
