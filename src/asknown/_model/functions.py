"""A user's function, and how a manifest names it. A name is never imported, and no function is ever stored."""

from __future__ import annotations

import hashlib
import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import CodeType
from typing import Any

import cloudpickle

from asknown._wording import listing
from asknown.errors import InputError


@dataclass(frozen=True)
class FunctionName:
    """What a manifest records of a function."""

    name: str
    source_sha256: str
    """Of its source, and of the plain numbers and text that it was given as defaults, closure or `partial`."""


@dataclass(frozen=True)
class Function:
    """Two functions are equal only if they are the same code with the same data, whatever their names."""

    call: Callable[..., Any]
    recorded: FunctionName

    @classmethod
    def of(cls, call: Any, taker: str) -> Function:
        """Checks what the user gave to the method `taker`."""
        if not callable(call):
            raise InputError(f"{taker}() takes a function, and {call!r:.80} is not one. Pass it uncalled.")
        digest = hashlib.sha256("\0".join(_parts(call)).encode(errors="backslashreplace")).hexdigest()
        return cls(call, FunctionName(_name(call), digest))

    @classmethod
    def each(cls, calls: Any) -> list[Function]:
        """Checks what the user gave as `functions=`."""
        if not isinstance(calls, Iterable) or not all(map(callable, calls := list(calls))):
            raise InputError(f"functions={calls!r:.80} is not a list of functions. Write functions=[f, g].")
        return [cls.of(call, "functions") for call in calls]

    def __repr__(self) -> str:
        return self.recorded.name

    def __hash__(self) -> int:
        return hash(self.recorded)

    def __reduce__(self) -> tuple[Any, ...]:
        """Sends lambdas and a notebook's functions to worker processes too, which `pickle` alone cannot."""
        return _received, (cloudpickle.dumps(self.call), self.recorded)


def _received(pickled: bytes, recorded: FunctionName) -> Function:
    return Function(cloudpickle.loads(pickled), recorded)


def find(wanted: FunctionName, given: Iterable[Function]) -> Function:
    """The given function that a manifest means: the one with its hash or, if it was edited, with its name."""
    given = list(given)
    named = [function for function in given if function.recorded.name == wanted.name]
    candidates = [function for function in named if function.recorded == wanted] or named
    if not candidates:
        raise missing(wanted.name, given)
    if any(function != candidates[0] for function in candidates):
        raise InputError(
            f"Several of the functions could be {wanted.name!r}. Pass the one that was used, or give each a "
            "name of its own."
        )
    return candidates[0]


def missing(name: str, given: Iterable[Function]) -> InputError:
    """The error for a function that some text names and the caller did not pass."""
    return InputError(
        f"This needs the function {name!r}, which is never stored or imported. "
        f"Pass it from Python, as in functions=[{name}]. Those given: {listing(map(str, given))}."
    )


def _name(call: Any) -> str:
    """An identifier, so that it can stand in an expression's text. A lambda is `_lambda_`."""
    if isinstance(call, partial):
        return _name(call.func)
    return re.sub(r"\W|^(?=\d)", "_", getattr(call, "__name__", type(call).__name__))


def _parts(call: Any) -> Iterator[str]:
    """The texts that tell one function from another. They are the same in every process."""
    if isinstance(call, partial):
        yield from _parts(call.func)
        yield from _plain([*call.args, *sorted(call.keywords.items())])
        return
    function = inspect.unwrap(call if inspect.isroutine(call) else type(call).__call__)
    if not hasattr(function, "__code__"):  # It is compiled, as NumPy's functions are.
        yield _name(call)
        return
    try:
        yield inspect.getsource(function)
    except OSError:  # Python keeps no source of what was typed at a prompt.
        yield from _compiled(function.__code__)
    yield from function.__code__.co_names  # Lambdas on one line share their source.
    yield from _plain(function.__code__.co_consts if function.__name__ == "<lambda>" else ())
    yield from _plain([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()])
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The enclosing function has yet to assign this variable.
            yield from _plain([cell.cell_contents])
    yield from _plain(getattr(getattr(call, "__self__", call), "__dict__", {}).values())


def _compiled(code: CodeType) -> Iterator[str]:
    yield from (code.co_code.hex(), *code.co_names, *_plain(code.co_consts))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _compiled(inner)


def _plain(values: Iterable[Any]) -> Iterator[str]:
    """Other objects are left out, since they may change while the function runs or print their address."""
    for value in values:
        if isinstance(value, tuple):
            yield from _plain(value)
        elif isinstance(value, int | float | str | None):
            yield repr(value)
