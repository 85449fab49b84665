"""Commands that write one self-contained HTML page."""

from typing import Annotated

import typer

from asknown._progress import progress
from asknown.cli.arguments import AsOf, AtTag, DatasetName, StorePath, open_view, typed_keys
from asknown.cli.audit import RecipePath, TablePath, Tolerance
from asknown.cli.output import say
lazy from asknown import builds, evaluate, report
lazy from asknown.builds import audit_file
lazy from asknown.report import Report

app = typer.Typer(help="Write one HTML page for a dataset, an audit or a backtest.", no_args_is_help=True)

Output = Annotated[str, typer.Option("--output", "-o", help="The page to write, ending in .html.")]


@app.command()
def dataset(
    store: StorePath,
    name: DatasetName,
    output: Output,
    column: Annotated[
        str | None, typer.Option(help="The column to draw; by default the first numeric one.")
    ] = None,
    key: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="The entity to draw.")] = None,
    as_of: AsOf = None,
    tag: AtTag = None,
) -> None:
    """What a dataset holds, and what revisions did to one of its series."""

    with progress("Drawing"):
        view = open_view(store, as_of, tag)
        page = report.dataset(view, name, column=column, keys=typed_keys(view, name, key))
    _write(page, output)


@app.command()
def audit(recipe: RecipePath, output: Output, table: TablePath = None, tolerance: Tolerance = 0.0) -> None:
    """Where a table holds hindsight."""

    with progress("Auditing"):
        page = report.audit(audit_file(recipe, table, tolerance))
    _write(page, output)


@app.command()
def backtest(
    recipe: RecipePath,
    output: Output,
    refits: Annotated[str, typer.Option(help="How often to refit.")] = "1y",
    label: Annotated[str | None, typer.Option(help="Which label, if the recipe has several.")] = None,
    window: Annotated[str | None, typer.Option(help="Train on only so long a past.")] = None,
    model: Annotated[
        str | None, typer.Option(help="logit, bma or linear. By default logit, or linear for a quantity.")
    ] = None,
) -> None:
    """A simple model on a recipe's training set, in real time and with hindsight."""

    with progress("Backtesting"):
        training = builds.build(recipe)
        estimator = evaluate.simple_model(model or evaluate.model_for(training.xy(label)[1]))
        runs = evaluate.both_ways(training, estimator, label, refits=refits, window=window)
        page = report.backtest(runs)
    _write(page, output)


def _write(page: Report, output: str) -> None:
    page.write(output)
    say(f"Wrote {output}.")
