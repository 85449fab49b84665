"""Terms that come from the decisions themselves, and from no dataset."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from asknown._model.expr import Expr
from asknown._model.nodes import Node, Shape, call
from asknown.errors import InputError


@dataclass(frozen=True, eq=False)
class OfDecision(Node):
    """A column of the decisions, their time, or a key."""

    operator: str
    column: str | None = None
    known_at: str | None = None

    @cached_property
    def shape(self) -> Shape:
        return "value" if self.known_at is None else "label"

    def spell(self) -> str:
        return "ak" + call(self.operator, *filter(None, [self.column]), known_at=self.known_at)


def given(column: str, *, known_at: str | None = None) -> Expr:
    """A column of the decisions, as a term. It is your word that it was known at the decision.

    Args:
        column: The column's name.
        known_at: The column that says when each value became known. This makes the term a label, which is
            pending where that time is null or past the cutoff.

    Examples:
        >>> import asknown as ak
        >>> ak.given("amount") / ak.col("payments.amount").rolling("30d").mean()
        ak.given("amount") / ak.col("payments.amount").rolling("30d").mean()
        >>> ak.given("fraud", known_at="confirmed_at")
        ak.given("fraud", known_at="confirmed_at")
    """
    return Expr(OfDecision("given", _name(column), None if known_at is None else _name(known_at)))


def decided_at() -> Expr:
    """The time of the decision, as a term: a date if the decisions are dates, and otherwise a timestamp.

    Examples:
        >>> import asknown as ak
        >>> ak.decided_at() >= "2020-03-01"
        ak.decided_at() >= "2020-03-01"
    """
    return Expr(OfDecision("decided_at"))


def key(name: str) -> Expr:
    """One of the entity's keys, as a term. It picks or groups the entities of `across`.

    Args:
        name: The key's name.

    Examples:
        >>> import asknown as ak
        >>> ak.col("sales").across("shop", "product", by=ak.key("shop")).rank()
        ak.col("sales").across("shop", "product", by=ak.key("shop")).rank()
    """
    return Expr(OfDecision("key", _name(name)))


def _name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise InputError(f"{name!r:.80} does not name a column. Give its name as text.")
    return name
