"""Times asknown, its release and its peers from files on disk to a pandas frame, and prints a Markdown table.

The data and the stores are kept in .bench between runs, so `ROW --only ours` is quick after the first.
The exit status is 1 if answers differ or a contender failed. A missed target is only logged.
"""

import sys

from benchmarks.catalogue import ROWS
from benchmarks.command import main
from benchmarks.own_code_growth import own_code_table
from benchmarks.scaling import scaling_table

if __name__ == "__main__":
    sys.exit(main("benchmarks", __doc__, ROWS, scaling=scaling_table, growth=own_code_table))
