"""Commands that write to a store."""

from typing import Annotated, Any

import typer

from asknown._progress import progress
from asknown.cli.arguments import DatasetName, DryRun, Json, MemoryLimit, StorePath, pairs
from asknown.cli.output import show_report
lazy import asknown as ak
lazy from asknown import sources
lazy from asknown._backfill.plan import READERS
lazy from asknown.sources._options import require_choice
lazy from asknown.store import Store


def _option(help: str, panel: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel)


_SPEC, _DATING, _CELLS = "A new dataset", "Releases", "How the file is spelt"
_SOURCE, _TRIANGLE = "Databases, versions and ranges", "Triangles"
_READERS = {"first_releases": "alfred", "whole": "alfred", "tags": "sec_quarters", "periods": "sdmx"}
_READERS |= dict.fromkeys(("valid_from", "valid_to", "closed"), "scd2")
_READERS |= dict.fromkeys(("cumulative", "unit", "counted_from"), "triangle")
_READERS |= dict.fromkeys(("blanks", "vintages", "day"), "vintage_matrix")


def ingest(
    store: StorePath,
    dataset: DatasetName,
    sources: Annotated[
        list[str],
        typer.Argument(help="Files, folders or globs; a database's URL; or 'nber' for US recessions."),
    ],
    key: Annotated[list[str] | None, _option("A column that names the entity. Repeatable.", _SPEC)] = None,
    frequency: Annotated[
        str | None, _option("Y, Q, M, W-SAT, D, h, irregular, records, events.", _SPEC)
    ] = None,
    dated_by: Annotated[str | None, _option("day or instant.", _SPEC)] = None,
    timezone: Annotated[str | None, _option("Such as America/New_York.", _SPEC)] = None,
    release_time: Annotated[str | None, _option("When a day's release is out, such as 08:30.", _SPEC)] = None,
    event_id: Annotated[
        list[str] | None, _option("A column that tells events apart. Repeatable.", _SPEC)
    ] = None,
    since: Annotated[str | None, _option("When an event log begins.", _SPEC)] = None,
    reported_within: Annotated[str | None, _option("How late an event can be logged.", _SPEC)] = None,
    released_at: Annotated[list[str] | None, _option("TIME for all, or FILE=TIME for each.", _DATING)] = None,
    delay: Annotated[str | None, _option("For unrevised data: so long after each period.", _DATING)] = None,
    dumps: Annotated[
        bool, _option("Each file is a copy released on the date in its name.", _DATING, "--dumps")
    ] = False,
    snapshot: Annotated[
        str | None, _option("A release restates each 'entity', or the 'dataset'; or 'false'.", _DATING)
    ] = None,
    on_conflict: Annotated[str, _option("refuse, or let the last value stated win.", _DATING)] = "refuse",
    late: Annotated[
        str, _option("refuse, or accept events later than --reported-within.", _DATING)
    ] = "refuse",
    in_advance: Annotated[
        bool, _option("The values are known as their periods begin.", _DATING, "--in-advance")
    ] = False,
    shrinks: Annotated[
        bool, _option("The source really lost those rows or columns.", _DATING, "--shrinks")
    ] = False,
    rename: Annotated[list[str] | None, _option("THEIRS=OURS. Repeatable.", _CELLS)] = None,
    columns: Annotated[
        list[str] | None, _option("A value column to load. Repeatable.", _CELLS, "--columns", "--column")
    ] = None,
    drop: Annotated[list[str] | None, _option("A column to leave out. Repeatable.", _CELLS)] = None,
    date_format: Annotated[str | None, _option("Such as %d/%m/%Y.", _CELLS)] = None,
    decimal: Annotated[str | None, _option("The decimal mark.", _CELLS)] = None,
    missing: Annotated[
        list[str] | None, _option("A spelling of a missing value. Repeatable.", _CELLS)
    ] = None,
    types: Annotated[list[str] | None, _option("COLUMN=TYPE. Repeatable.", _CELLS)] = None,
    sheet: Annotated[str | None, _option("A workbook's sheet.", _CELLS)] = None,
    encoding: Annotated[str | None, _option("If it is not UTF-8.", _CELLS)] = None,
    short_rows: Annotated[str | None, _option("refuse, or pad a row that ends early.", _CELLS)] = None,
    blanks: Annotated[str | None, _option("In a vintage matrix: absent or unchanged.", _CELLS)] = None,
    vintages: Annotated[str | None, _option("In a vintage matrix: columns or rows.", _CELLS)] = None,
    day: Annotated[int | None, _option("In a vintage matrix: the day of a vintage's month.", _DATING)] = None,
    lag_days: Annotated[
        int | None, _option("From the date that the source gives to the true release.", _DATING)
    ] = None,
    first_releases: Annotated[
        bool | None, _option("Whether an ALFRED file holds only those.", _CELLS)
    ] = None,
    sec_quarters: Annotated[
        bool, _option("Read SEC companyfacts as one figure a quarter.", _CELLS, "--sec-quarters")
    ] = False,
    tags: Annotated[list[str] | None, _option("An SEC tag to load. Repeatable.", _CELLS, "--tags")] = None,
    whole: Annotated[
        bool | None, _option("Whether each dump, or ALFRED download, holds all periods.", _DATING)
    ] = None,
    reader: Annotated[
        str | None, _option("A reader such as scd2 or table, if the layout is not to be recognised.", _SOURCE)
    ] = None,
    query: Annotated[str | None, _option("A SELECT statement for the database at that URL.", _SOURCE)] = None,
    delta: Annotated[bool, _option("Read every version of that Delta table.", _SOURCE, "--delta")] = False,
    first_version: Annotated[
        int | None, _option("With --delta, the oldest version to read.", _SOURCE)
    ] = None,
    git: Annotated[
        str | None, _option("Read every version of that file in this repository.", _SOURCE)
    ] = None,
    branch: Annotated[str | None, _option("With --git, the branch if not the current one.", _SOURCE)] = None,
    skip: Annotated[
        list[str] | None, _option("With --git, a commit to leave out. Repeatable.", _SOURCE)
    ] = None,
    valid_from: Annotated[str | None, _option("The column in which a row's range starts.", _SOURCE)] = None,
    valid_to: Annotated[str | None, _option("The column in which it ends.", _SOURCE)] = None,
    closed: Annotated[str | None, _option("left, or both if an end is its row's last day.", _SOURCE)] = None,
    periods: Annotated[
        str | None, _option("In SDMX of mixed frequencies: Y, S, Q, M, W or D.", _CELLS)
    ] = None,
    cumulative: Annotated[bool | None, _option("Whether the figures are running totals.", _TRIANGLE)] = None,
    unit: Annotated[str | None, _option("What a delay counts, such as 1d or 1mo.", _TRIANGLE)] = None,
    counted_from: Annotated[str | None, _option("The start or the end of each period.", _TRIANGLE)] = None,
    memory_limit: MemoryLimit = None,
    dry_run: DryRun = False,
    json: Json = False,
) -> None:
    """Add releases to a dataset, in one atomic commit."""

    spelling: dict[str, Any] = {
        "date_format": date_format,
        "decimal": decimal,
        "missing": missing,
        "types": dict(pairs(types, "--types")),
        "sheet": sheet,
        "encoding": encoding,
        "short_rows": short_rows,
        "blanks": blanks,
        "vintages": vintages,
        "day": day,
        "lag_days": lag_days,
        "first_releases": first_releases,
        "whole": whole,
        "tags": tags,
        "first_version": first_version,
        "branch": branch,
        "skip": skip,
        "valid_from": valid_from,
        "valid_to": valid_to,
        "closed": closed,
        "periods": periods,
        "cumulative": cumulative,
        "unit": unit,
        "counted_from": counted_from,
    }
    given = {name: value for name, value in spelling.items() if value not in (None, [], {})}
    layout = "dumps" if dumps else next((_READERS[name] for name in given if name in _READERS), "file")
    layout = reader or ("sec_quarters" if sec_quarters else layout)
    # The library checks these, which are typed here as any text.
    choices: dict[str, Any] = {
        "dated_by": dated_by,
        "on_conflict": on_conflict,
        "snapshot": {"true": True, "false": False}.get(str(snapshot).lower(), snapshot),
        "late": late,
    }
    with progress(f"Loading {dataset}"):
        report = ak.Store(store, memory_limit=memory_limit).ingest(
            dataset,
            _source(sources, layout, given, query=query, delta=delta, git=git),
            keys=key or None,
            frequency=frequency,
            timezone=timezone,
            release_time=release_time,
            event_id=event_id,
            since=since,
            reported_within=reported_within,
            rename=dict(pairs(rename, "--rename")),
            columns=columns or None,
            drop=drop,
            delay=delay,
            in_advance=in_advance,
            shrinks=shrinks,
            dry_run=dry_run,
            released_at=_release_times(released_at),
            **choices,
        )
    show_report(report, json)


def _source(
    names: list[str], layout: str, options: dict[str, Any], *, query: str | None, delta: bool, git: str | None
) -> Any:

    require_choice("reader", layout, [name for name in READERS if name != "nber"])
    reader, ways = getattr(sources, layout), [query is not None, delta, git is not None].count(True)
    if ways and (ways > 1 or len(names) > 1 or (delta and layout != "file")):
        raise typer.BadParameter(
            "Give one of --query, --delta and --git, and one source. --delta takes no reader."
        )
    if query is not None or names[0].startswith(("postgresql://", "postgres://", "sqlite://", "duckdb://")):
        return reader(sources.sql(names[0], query or ""), **options)
    if delta:
        return sources.delta(names[0], **options)
    if git is not None:
        return sources.git(git, names[0], reader=reader, **options)
    return sources.nber() if names == ["nber"] else reader(names, **options)


def _release_times(given: list[str] | None) -> Any:
    """One time for all the files, or one for each."""
    if given and len(given) == 1 and "=" not in given[0]:
        return given[0]
    return dict(pairs(given, "--released-at")) or None


def tag(
    store: StorePath,
    name: Annotated[str | None, typer.Argument(help="The new tag. Without one, the tags are listed.")] = None,
) -> None:
    """Name the store's current state, once and for all."""

    if name is None:
        print(*Store(store).tags(), sep="\n")
    else:
        Store(store).tag(name)
        print(f"Tagged {name}.")
