"""Shows how far long work has come, in a terminal or a notebook. A pipe or a log never gets any of it."""

import multiprocessing
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

lazy from IPython.display import display
lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.progress_bar import ProgressBar
lazy from rich.table import Table
lazy from rich.text import Text

QUIET_SECONDS = 0.7
"""Work that is over sooner shows nothing."""
_REDRAW_SECONDS = 0.2


@dataclass(eq=False)
class Work:
    """Something that is under way. With no total, its bar only shows that it goes on."""

    doing: str
    total: int | None
    done: int = 0
    began: float = field(default_factory=time.monotonic)


_under_way: list[Work] = []


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Work]:
    """Shows a bar while the block runs. Work inside other work gets a line below it."""
    work = Work(doing, total)
    if not _is_watched():
        yield work
        return
    with nullcontext() if _under_way else _drawing():
        _under_way.append(work)
        try:
            yield work
        finally:
            # An error's traceback can keep inner work from ending, so that ends here too.
            if work in _under_way:
                del _under_way[_under_way.index(work) :]


def counted[T](items: Iterable[T], doing: str, total: int | None = None) -> Iterator[T]:
    """The items, with a bar that counts them. It stays until the last, so they must not go on to a user's loop."""
    with progress(doing, total) as work:
        for item in items:
            yield item
            work.done += 1


def _is_watched() -> bool:
    """Workers share their parent's terminal, so only the main thread of the main process draws."""
    if not (_in_notebook() or (sys.stderr is not None and sys.stderr.isatty())):
        return False
    return threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextmanager
def _drawing() -> Iterator[None]:
    """Draws from a thread, so that the clock runs on during one long step."""
    over = threading.Event()

    def draw() -> None:
        if not over.wait(QUIET_SECONDS):
            with _notebook_output() if _in_notebook() else _terminal_output() as show:
                show(_bars())
                while not over.wait(_REDRAW_SECONDS):
                    show(_bars())

    thread = threading.Thread(target=draw, name="asknown progress", daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextmanager
def _terminal_output() -> Iterator[Callable[[Any], None]]:

    options: dict[str, Any] = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with Live(console=Console(stderr=True), transient=True, **options) as live:
        yield lambda bars: live.update(bars, refresh=True)


@contextmanager
def _notebook_output() -> Iterator[Callable[[Any], None]]:
    """Rich's own live display would need ipywidgets, which many notebooks lack."""

    nothing = {"text/plain": ""}
    output = display(nothing, raw=True, display_id=True)
    try:
        yield output.update
    finally:
        output.update(nothing, raw=True)


def _bars() -> Any:

    table, now = Table.grid(padding=(0, 2)), time.monotonic()
    # A command and the call that it makes may say the same. The inner one knows more.
    for work in {work.doing: work for work in _under_way.copy()}.values():
        if now - work.began > QUIET_SECONDS / 2:
            count = (
                f"{work.done:,} of {work.total:,}" if work.total else f"{work.done:,}" if work.done else ""
            )
            table.add_row(
                Text("".join(filter(str.isprintable, work.doing))),
                ProgressBar(work.total, work.done, width=30),
                count,
                str(timedelta(seconds=int(now - work.began))),
            )
    return table
