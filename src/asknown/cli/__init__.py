"""The `asknown` command. It mirrors the library, and holds no logic of its own.

Each command imports the library when it runs, so that `--help` does not wait for pandas.
"""

import re
import sys
import warnings
from typing import Any

import typer

from asknown._version import __version__
from asknown.cli import audit, backfill, build, demo, derive, export, ingest, maintain, read, report
from asknown.cli.output import complain, write_any_character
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
    derive.derive,
    ingest.tag,
    read.describe,
    read.read,
    read.history,
    read.changes,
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


def _with_flags(message: str, arguments: list[str]) -> str:
    """The library's messages name Python keywords, each of which is this command's flag if it has one."""
    command: Any = typer.main.get_command(app)
    for word in arguments:
        command = getattr(command, "commands", {}).get(word, command)
    flags = {flag for parameter in command.params for flag in parameter.opts}
    named = {
        f"ak.sources.{reader} is {f'--{reader}' if f'--{reader}' in flags else f'--reader {reader}'}": None
        for reader in re.findall(r"ak\.sources\.(\w+)\(path", message)
        if "--reader" in flags and reader != "file"
    } | {
        f"{keyword}= is {flag}": None
        for keyword in re.findall(r"(?<![\w-])([a-z_]+)=", message)
        for spelt in (keyword, keyword.removesuffix("s"))
        if (flag := "--" + spelt.replace("_", "-")) in flags
    }
    return f"{message} On the command line, {' and '.join(named)}." if named else message


def main(arguments: list[str] | None = None) -> None:
    write_any_character()
    with warnings.catch_warnings():
        warnings.simplefilter("always", AsknownWarning)
        warnings.showwarning = lambda message, *_, **__: complain("Warning", str(message))
        try:
            app(arguments, prog_name="asknown")
        except AsknownError as error:
            complain("Error", _with_flags(str(error), sys.argv[1:] if arguments is None else arguments))
            sys.exit(1)
