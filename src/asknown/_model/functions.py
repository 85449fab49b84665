"""A user's function, and how a manifest names it. A name is never imported, and no function is ever stored."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cloudpickle

from asknown._wording import listing
from asknown.errors import InputError
lazy from asknown._model.fingerprints import fingerprint


@dataclass(frozen=True)
class FunctionName:
    """What a manifest records of a function."""

    name: str
    source_sha256: str
    """Of its source, and of the helpers and the values that it names or was given."""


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
        return cls(call, FunctionName(_name(call), fingerprint(call)))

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
