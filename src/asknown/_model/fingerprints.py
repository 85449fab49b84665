"""A hash of a user's function that changes when its code does, or a helper or a value that it uses.

It errs towards changing: that costs a recomputation, while a change that it misses leaves stale results.
"""

import dis
import hashlib
import inspect
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR", "STORE_SUBSCR")
_MUTATORS = ("append", "extend", "add", "update", "setdefault")


def fingerprint(call: Any) -> str:
    """It is the same in every process."""
    texts = _Reader(_package(_function(call))).value(call)
    return hashlib.sha256("\0".join(texts).encode(errors="backslashreplace")).hexdigest()


class _Reader:
    """Spells values as text. Global variables are followed only inside `package`, and so not into libraries."""

    def __init__(self, package: str) -> None:
        self._package, self._open = package, list[int]()

    def value(self, value: Any) -> list[str]:
        if id(value) in self._open:  # It holds itself, as a recursive function does.
            return []
        self._open.append(id(value))
        texts = [*self._texts(value), "end"]
        self._open.pop()
        return texts

    def _each(self, values: Iterable[Any]) -> Iterator[str]:
        return (text for value in values for text in self.value(value))

    def _texts(self, value: Any) -> Iterable[str]:
        match value:
            case list() | tuple():
                return self._each(value)
            case Mapping():
                return self._each(value.items())
            case Set():
                return sorted("\0".join(self.value(each)) for each in value)
            case pd.DataFrame():
                return self._each(value.items())
            case pd.Series():
                return self._each([value.index, value.to_numpy()])
            case np.ndarray() | pd.Index():
                array = np.asarray(value)
                data = repr(array.tolist()).encode() if array.dtype.kind in "OT" else array.tobytes()
                return [f"{array.dtype}{array.shape}", hashlib.sha256(data).hexdigest()]
            case ModuleType() | type():
                return [value.__name__]
        if callable(value):
            return self._callable(value)
        # An address would differ in every process.
        return [type(value).__name__ if " at 0x" in (text := repr(value)) else text]

    def _callable(self, call: Any) -> Iterator[str]:
        if not isinstance(function := _function(call), FunctionType):  # It is compiled, as NumPy's are.
            yield getattr(function, "__name__", "")
            yield from self._each([call.func, call.args, call.keywords] if isinstance(call, partial) else [])
            return
        code = function.__code__
        try:
            yield inspect.getsource(function)
        except OSError:  # Python keeps no source of what was passed to `exec`.
            yield from (each.co_code.hex() for each in _nested(code))
        for each in _nested(code):  # Lambdas on one line share their source.
            yield from each.co_names
            yield from self._each(c for c in each.co_consts if not isinstance(c, CodeType))
        changed = _changed_names(code)
        for name, value in self._settings(call, function):
            # In pandas, `add` and `append` make a new object.
            if name not in changed or isinstance(value, pd.DataFrame | pd.Series | pd.Index):
                yield from self.value((name, value))

    def _settings(self, call: Any, function: FunctionType) -> Iterator[tuple[str, Any]]:
        """The values that the function has besides its input, each with the name under which it has it."""
        code, defaults = function.__code__, function.__defaults__ or ()
        arguments = code.co_varnames[: code.co_argcount]
        if isinstance(call, partial):
            free = arguments[not isinstance(call.func, FunctionType) :] + ("*",) * len(call.args)
            yield from (*zip(free, call.args, strict=False), *sorted(call.keywords.items()))
            call = call.func
        yield from zip(arguments[len(arguments) - len(defaults) :], defaults, strict=True)
        yield from (function.__kwdefaults__ or {}).items()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The enclosing function has yet to assign this variable.
                yield name, cell.cell_contents
        if not inspect.isfunction(call):
            yield from getattr(getattr(call, "__self__", call), "__dict__", {}).items()
        if _package(function) == self._package:
            read = {each.argval for each in _instructions(code) if each.opname == "LOAD_GLOBAL"}
            yield from (
                (name, function.__globals__[name]) for name in sorted(read & function.__globals__.keys())
            )


def _function(call: Any) -> Any:
    """The plain function behind a `partial`, a decorator, a method or an object."""
    if isinstance(call, partial):
        return _function(call.func)
    if not inspect.isroutine(call := inspect.unwrap(call)) and inspect.isfunction(type(call).__call__):
        return inspect.unwrap(type(call).__call__)
    return getattr(call, "__func__", call)


def _package(function: Any) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _nested(inner)


def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [instruction for each in _nested(code) for instruction in dis.get_instructions(each)]


def _changed_names(code: CodeType) -> set[str]:
    """What the function itself writes to, such as a counter, a log or a cache. Those are not its settings."""

    def start(instruction: dis.Instruction) -> object:
        return instruction.positions and (instruction.positions.lineno, instruction.positions.col_offset)

    named = [each for each in _instructions(code) if isinstance(each.argval, str) or each.opname in _STORES]
    # In `calls.append(x)` and `cache[key] = x`, the write starts at the same place in the source as the name.
    writes = {start(each) for each in named if each.opname in _STORES or each.argval in _MUTATORS}
    return {each.argval for each in named if start(each) in writes}
