"""Calls a user's function on one vintage after another, and names the one at which it fails."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

from asknown._progress import counted
from asknown._query.cutoff import Cutoff
from asknown._storage.budget import in_order
from asknown.errors import AsknownError, InputError

# A worker process reads the history anew for each task, so it is given few of them.
_MOST_TASKS = 32


def results[T](
    call: Callable[[Cutoff], T], cutoffs: Sequence[Cutoff], doing: str, executor: Executor | None = None
) -> Iterator[T]:
    """What `call` gives at each cutoff, in order, while a bar shows the progress."""
    found: Iterable[T] = map(partial(_call, call), cutoffs)
    if executor is not None:
        step = len(cutoffs) // _MOST_TASKS + 1
        tasks = [cutoffs[start : start + step] for start in range(0, len(cutoffs), step)]
        found = (each for part in in_order(partial(_call_each, call), tasks, executor) for each in part)
    return counted(found, doing, len(cutoffs))


def _call[T](call: Callable[[Cutoff], T], cutoff: Cutoff) -> T:
    try:
        return call(cutoff)
    except Exception as error:
        reason = error if isinstance(error, AsknownError) else f"{type(error).__name__}: {error}"
        when = cutoff.text or "the newest vintage"
        raise InputError(f"The function failed at {when}: {reason}") from error


def _call_each[T](call: Callable[[Cutoff], T], cutoffs: Sequence[Cutoff]) -> list[T]:
    return [_call(call, cutoff) for cutoff in cutoffs]
