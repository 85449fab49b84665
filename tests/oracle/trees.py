"""Expressions as nested tuples, and what their operators do to single values.

A tree is (method, operand, *arguments), (operator, left, right), ("constant", value) or
("col", dataset, column, where).
"""

import math
import operator

from .summaries import OF_VALUES

BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": operator.and_,
    "|": operator.or_,
}
UNARY = {
    "log": math.log,
    "abs": abs,
    "~": operator.not_,
    "sqrt": math.sqrt,
    "sign": lambda value: (value > 0) - (value < 0),
    "round": round,
}
CHOICES = {"coalesce": lambda values: values[0], "min_horizontal": min, "max_horizontal": max}
ELEMENTWISE = {
    *BINARY,
    *UNARY,
    *CHOICES,
    "when",
    "clip",
    "is_in",
    "is_null",
    "fill_null",
    "filter",
    "constant",
}
LOOK_AHEAD = {"exact", "within", "any_within", "time_until"}


def operands(tree):
    if tree[0] in ("col", "constant"):
        return ()
    if tree[0] == "window" and tree[2].other:
        return tree[1], tree[2].other
    return tree[1:] if tree[0] in (*BINARY, *CHOICES, "when", "filter") else tree[1:2]


def nodes(tree):
    return [tree] + [node for operand in operands(tree) for node in nodes(operand)]


def columns(tree):
    return [node for node in nodes(tree) if node[0] == "col"]


def looks_ahead(tree):
    return any(method(node) in LOOK_AHEAD for node in nodes(tree))


def method(tree):
    return tree[2].method if tree[0] == "window" else tree[0]


def label_options(tree):
    """The wait and the gaps of a label, which end its tree if it has them."""
    return (*tree[4 if tree[0] == "within" else 3 :], None, None)[:2]


def or_null(function, *arguments):
    """Null in, null out; and so is an undefined result."""
    if any(argument is None for argument in arguments):
        return None
    try:
        return function(*arguments)
    except ZeroDivisionError, ValueError, IndexError:
        return None


def elementwise(tree, values):
    match tree:
        case ("constant", constant):
            return constant
        case ("filter", *_):
            return values[0] if values[1] is True else None
        case ("is_null", _):
            return values[0] is None
        case ("fill_null", _, filler):
            return filler if values[0] is None else values[0]
        case ("when", *_):
            return values[1] if values[0] else values[2]
        case ("clip", _, lower, upper):
            return or_null(lambda value: min(max(value, lower), upper), *values)
        case ("is_in", _, constants):
            return or_null(constants.__contains__, *values)
        case (name, *_) if name in CHOICES:
            present = [value for value in values if value is not None]
            return CHOICES[name](present) if present else None
    return or_null((BINARY | UNARY)[tree[0]], *values)


def statistic(name, values):
    return or_null(OF_VALUES[name], values)


def code(tree):
    """The Python that a user would write for a tree."""

    def call(method, *arguments, **options):
        written = [*map(repr, arguments), *(f"{k}={v!r}" for k, v in options.items() if v is not None)]
        return f".{method}({', '.join(written)})"

    match tree:
        case ("constant", constant):
            return repr(constant)
        case ("col", dataset, column, where):
            name = f"{dataset}.{column}" if column else dataset
            return "ak" + call("col", name) + (call("where", **dict(where)) if where else "")
        case (symbol, left, right) if symbol in BINARY:
            return f"({code(left)} {symbol} {code(right)})"
        case ("~", operand):
            return f"(~{code(operand)})"
        case ("rolling", operand, length, min_periods, name):
            return code(operand) + call("rolling", length, min_periods=min_periods) + call(name)
        case ("when", condition, then, otherwise):
            return f"ak.when({code(condition)}).then({code(then)}).otherwise({code(otherwise)})"
        case (name, *among) if name in CHOICES:
            return f"ak.{name}({', '.join(map(code, among))})"
        case ("exact", operand, horizon, wait, gaps):
            return code(operand) + call("exact", horizon, wait=wait, gaps=gaps)
        case ("within", operand, horizon, name, wait, gaps):
            return code(operand) + call("within", horizon, wait=wait, gaps=gaps) + call(name)
        case ("resample" | "within" as method, operand, argument, name):
            return code(operand) + call(method, argument) + call(name)
        case ("transform", operand, function):
            return f"{code(operand)}.transform({function})"
        case ("nth_release" | "at_age" as method, operand, which):
            return code(operand) + call(method, which, mix_vintages=True)
        case ("window", operand, window):
            return code(operand) + window.code(code)
        case ("filter", operand, condition):
            return f"{code(operand)}.filter({code(condition)})"
        case ("latest", operand, max_age):
            return code(operand) + call("latest", max_age=max_age)
        case ("any_within" | "time_until" as method, operand, horizon, wait, gaps):
            return code(operand) + call(method, horizon, wait=wait, gaps=gaps)
        case (method, operand, *arguments):
            return code(operand) + call(method, *arguments)
