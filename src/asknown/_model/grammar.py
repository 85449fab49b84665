"""Reads an expression from text. The text is parsed as Python, and never evaluated."""

import ast
import operator
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from asknown._model.choices import When, coalesce, max_horizontal, min_horizontal, when
from asknown._model.elementwise import TimeParts
from asknown._model.entities import CrossSection
from asknown._model.expr import Expr, col
from asknown._model.functions import Function, missing
from asknown._model.given import decided_at, given, key
from asknown._model.nodes import MAX_DEPTH
from asknown._model.statistics import Moments
from asknown.errors import InputError

_LONGEST = 1_000_000
_FUNCTIONS = {
    function.__name__: function
    for function in (col, decided_at, given, key, when, coalesce, min_horizontal, max_horizontal)
}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
}


def parse(text: str, functions: Iterable[Callable[..., Any]] = ()) -> Expr:
    """Reads an expression from its text, without running any of it.

    Args:
        text: An expression as it prints.
        functions: Those that the text names in `transform`. Several of one name are taken in order.

    Examples:
        >>> import asknown as ak
        >>> ak.parse('ak.col("gdp").pct_change(1) * 100')
        ak.col("gdp").pct_change(1) * 100
    """
    if not isinstance(text, str) or len(text) > _LONGEST:
        raise InputError(f"An expression is text of at most {_LONGEST:,} characters, not {text!r:.80}.")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({text}\n)", mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise InputError(f"{text!r:.200} is not an expression: {reason}. Write it as in Python.") from None
    try:
        built = _build(tree.body, 0, Function.each(functions))
    except (TypeError, ArithmeticError, RecursionError, ValueError) as error:
        raise InputError(f"In {text!r:.200}: {error}") from None
    if not isinstance(built, Expr):
        raise InputError(f"{text!r:.200} is not a whole expression. Write one like ak.col('gdp').diff(1).")
    return built


def _build(tree: ast.expr, depth: int, functions: list[Function]) -> Any:
    if depth > 2 * MAX_DEPTH + 2:  # a window and its statistic are two calls
        raise InputError(f"it is past the limit of {MAX_DEPTH} levels.")
    match tree:
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return [_build(item, depth + 1, functions) for item in items]
        case ast.Attribute(owner, "dt") if isinstance(time := _build(owner, depth + 1, functions), Expr):
            return time.dt
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _apply(op, _build(operand, depth + 1, functions))
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return _apply(op, _build(left, depth + 1, functions), _build(right, depth + 1, functions))
        case ast.Call(ast.Attribute(_, "transform") as function, [ast.Name(name)], []):
            return _function(function, depth, functions)(_take(name, functions))
        case ast.Call(function, arguments, keywords):
            values = [_build(argument, depth + 1, functions) for argument in arguments]
            options = {
                name: _build(value, depth + 1, functions)
                for item in keywords
                for name, value in _options(item)
            }
            return _function(function, depth, functions)(*values, **options)
    raise InputError(f"{ast.unparse(tree):.80} is not allowed. Use ak.col(), its methods and operators.")


def _take(name: str, functions: list[Function]) -> Callable[..., Any]:
    """The last function of a name serves for all its further uses."""
    named = [function for function in functions if function.recorded.name == name]
    if not named:
        raise missing(name, functions)
    if len(named) > 1:
        functions.remove(named[0])
    return named[0].call


def _apply(op: ast.AST, *operands: Any) -> Any:
    if not any(isinstance(operand, Expr) for operand in operands):
        if not all(type(operand) in (int, float) for operand in operands):
            raise InputError("an operator needs an expression or numbers.")
        if len(operands) == 2:  # floats overflow at once, where integers would take all the memory
            operands = tuple(map(float, operands))
    return _OPERATORS[type(op)](*operands)


def _options(keyword: ast.keyword) -> list[tuple[str, ast.expr]]:
    match keyword:
        case ast.keyword(str(name), value) | ast.keyword(None, ast.Dict([ast.Constant(str(name))], [value])):
            return [(name, value)]
    raise InputError("** takes one name and its value, as in where(**{'a key': 1}).")


def _function(tree: ast.expr, depth: int, functions: list[Function]) -> Any:
    match tree:
        case ast.Name(name) | ast.Attribute(ast.Name("ak"), name) if name in _FUNCTIONS:
            return _FUNCTIONS[name]
        case ast.Name("abs"):
            return operator.abs
        case ast.Attribute(owner, name) if not name.startswith("_"):
            target = _build(owner, depth + 1, functions)
            if isinstance(target, Expr | Moments | CrossSection | When | TimeParts) and callable(
                getattr(target, name, None)
            ):
                return getattr(target, name)
    raise InputError(f"{ast.unparse(tree):.80} is not a method of an expression. Check its spelling.")
