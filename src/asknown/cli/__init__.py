"""The `asknown` command. It mirrors the library, and holds no logic of its own.

Each command imports the library when it runs, so that `--help` does not wait for pandas.
"""

import sys
import warnings

import typer

from asknown import __version__
from asknown.cli import audit, backfill, build, demo, export, ingest, maintain, read, report
from asknown.cli.output import complain
from asknown.errors import AsknownError, AsknownWarning

app = typer.Typer(
    help="A point-in-time label and feature store for data that is published late and revised later.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (
    demo.demo,
    ingest.ingest,
    backfill.backfill,
    ingest.tag,
    read.describe,
    read.read,
    read.history,
    read.sql,
    export.export,
    build.build,
    build.rebuild,
    audit.audit,
    maintain.log,
    maintain.verify,
    maintain.compact,
    maintain.vacuum,
    maintain.restore,
    maintain.drop,
):
    app.command()(command)
app.add_typer(report.app, name="report")


def _show_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the release."),
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always", AsknownWarning)
        warnings.showwarning = lambda message, *_, **__: complain("Warning", str(message))
        try:
            app(arguments, prog_name="asknown")
        except AsknownError as error:
            complain("Error", str(error))
            sys.exit(1)
