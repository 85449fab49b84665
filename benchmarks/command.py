"""The command line that `python -m benchmarks` and `python -m benchmarks.shapes` share."""

import argparse
from collections.abc import Callable, Mapping
from functools import cache

from benchmarks import report
from benchmarks.environments import RELEASE, log
from benchmarks.measure import OURS, ROOT, Result, measure
from benchmarks.row import Row


def arguments(
    program: str, description: str, rows: Mapping[str, Row], names: list[str]
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m {program}", description=description)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the data")
    parser.add_argument("--repeat", type=int, default=3, help="the best of this many runs counts")
    parser.add_argument("--rounds", type=int, default=2, help="how often close contenders take turns")
    contenders = sorted({OURS, RELEASE, *(name.lower() for row in rows.values() for name in row.peers)})
    parser.add_argument("--only", action="append", choices=contenders, help="run just these; repeatable")
    parser.add_argument("--reingest", action="store_true", help="build our stores again first")
    parsed = parser.parse_args()
    if unknown := set(parsed.rows) - set(names):
        parser.error(f"no row is called {min(unknown)}; choose from {', '.join(names)}")
    if parsed.scale <= 0 or min(parsed.repeat, parsed.rounds) < 1:
        parser.error("--scale, --repeat and --rounds must be positive")
    return parsed


def main(program: str, description: str, rows: Mapping[str, Row], **tables: Callable[..., str]) -> int:
    """Measures the rows that were asked for. `tables` are further reports that can be asked for by name."""
    args = arguments(program, description, rows, [*rows, *tables])
    names = args.rows or [*rows, *tables]

    @cache
    def prepare(data, scale):
        log(f"preparing {data.name} at scale {scale:g}")
        return data.prepare(ROOT, scale, reingest=args.reingest)

    results = [
        Result(row)
        if row.data.is_absent
        else measure(row, prepare(row.data, args.scale), args.repeat, args.rounds, args.only)
        for row in (rows[name] for name in names if name in rows)
    ]
    if results:
        print(report.results_table(results), end="\n\n")
    for table in (tables[name] for name in names if name in tables):
        print(table(prepare, args.scale, args.repeat), end="\n\n")
    sizes = "" if args.scale == 1 else f" At {args.scale:g} times the sizes stated."
    print(f"Best of {args.repeat}, in {args.rounds} rounds where close.{sizes} {report.machine()}")
    for result in results:
        for shortfall in report.shortfalls(result):
            log(shortfall)
    return int(any(result.faults for result in results))
