"""Terms that come from the decisions themselves, and from no dataset."""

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
        >>> orders = pd.DataFrame({"decided_at": ["2024-05-10"], "ordered": [9]})
        >>> view.training_set(orders, {"share": ak.given("ordered") / north}).to_pandas()
           decided_at  ordered  share
        0  2024-05-10        9    0.5
    """
    return Expr(OfDecision("given", _name(column), None if known_at is None else _name(known_at)))


def decided_at() -> Expr:
    """The time of the decision, as a term: a date if the decisions are dates, and otherwise a timestamp.

    Examples:
        >>> view.training_set(["2024-03-09", "2024-03-11"], {"weekend": ak.decided_at().dt.weekday() > 5}).to_pandas()
          decided_at  weekend
        0 2024-03-09     True
        1 2024-03-11    False
    """
    return Expr(OfDecision("decided_at"))


def key(name: str) -> Expr:
    """One of the entity's keys, as a term. It picks or groups the entities of `across`.

    Args:
        name: The key's name.

    Examples:
        >>> others = sales.across("shop", where=ak.key("shop") != "north").sum()
        >>> view.read({"others": others})["others"].tolist()
        [4.0, 6.0, 9.0, 8.0]
    """
    return Expr(OfDecision("key", _name(name)))


def _name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise InputError(f"{name!r:.80} does not name a column. Give its name as text.")
    return name
