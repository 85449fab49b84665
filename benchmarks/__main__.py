"""Times asknown and its peers from files on disk to a pandas frame, and prints a Markdown table.

The exit status is 1 if answers differ or a contender failed. A missed target is only reported.
"""

import argparse
import sys
from functools import cache

from benchmarks import report
from benchmarks.measure import ROOT, log, measure
from benchmarks.scaling import scaling_table
from benchmarks.workloads import ROWS

NAMES = [*ROWS, "scaling"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of the data")
    parser.add_argument("--repeat", type=int, default=3, help="the best of this many runs counts")
    parser.add_argument("--rounds", type=int, default=4, help="how often close contenders take turns")
    contenders = sorted({"ours", *(name.lower() for row in ROWS.values() for name in row.peers)})
    parser.add_argument("--only", action="append", choices=contenders, help="run just these; repeatable")
    parser.add_argument("--reingest", action="store_true", help="build the stores again first")
    parsed = parser.parse_args()
    if unknown := set(parsed.rows) - set(NAMES):
        parser.error(f"no row is called {min(unknown)}; choose from {', '.join(NAMES)}")
    if parsed.scale <= 0 or min(parsed.repeat, parsed.rounds) < 1:
        parser.error("--scale, --repeat and --rounds must be positive")
    return parsed


def main() -> int:
    args = arguments()
    names = args.rows or NAMES

    @cache
    def prepare(data, scale):
        log(f"preparing {data.name} at scale {scale:g}")
        return data.prepare(ROOT, scale, reingest=args.reingest)

    rows = [ROWS[name] for name in names if name in ROWS]
    results = [
        measure(row, prepare(row.data, args.scale), args.repeat, args.rounds, args.only) for row in rows
    ]
    if results:
        print(report.results_table(results), end="\n\n")
    if "scaling" in names:
        print(scaling_table(prepare, args.scale, args.repeat), end="\n\n")
    sizes = "" if args.scale == 1 else f" At {args.scale:g} times the sizes stated."
    print(f"Best of {args.repeat}, in {args.rounds} rounds where close.{sizes} {report.machine()}")
    return int(any(result.faults for result in results))


if __name__ == "__main__":
    sys.exit(main())
