"""Expressions that reach beyond a decision's own entity: other keys, and comparisons across entities."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

from asknown._model import nodes
from asknown._model.arguments import Length, key_value
from asknown._model.nodes import Node, Shape
from asknown._time.duration import duration
from asknown.errors import InputError

E = TypeVar("E", bound="EntityMethods")


@dataclass(frozen=True, eq=False)
class Rekeyed(nodes.Column):
    """A column with keys that are taken from terms, or of an event log that is keyed by other columns."""

    keyed_by: tuple[str, ...] = ()
    operator = "where"
    vintage_picks = ()

    @property
    def mapped(self) -> dict[str, Node]:
        """The keys that are taken from terms."""
        return {key: value for key, value in self.where if isinstance(value, Node)}

    @property
    def operands(self) -> tuple[Node, ...]:
        return tuple(self.mapped.values())

    def check(self) -> None:
        for key, term in self.mapped.items():
            _refuse_label(term, f"Key {key!r}")

    def spell(self) -> str:
        column = str(nodes.Column(self.name))
        keyed = nodes.call("keyed_by", *self.keyed_by) if self.keyed_by else ""
        return column + keyed + super().spell().removeprefix(column)


@dataclass(frozen=True, eq=False)
class Across(nodes.Call):
    """A statistic over the entities that differ only in some keys. It has its operand's shape."""

    @property
    def operands(self) -> tuple[Node, ...]:
        return self.operand, *(term for term in self.options.values() if isinstance(term, Node))

    @cached_property
    def shape(self) -> Shape:
        return self.operand.shape

    @cached_property
    def vintage_picks(self) -> tuple[nodes.PicksVintage, ...]:
        return self.operand.vintage_picks

    def check(self) -> None:
        for option in ("by", "where"):
            _refuse_label(self.options[option], f"{option}= of across")
        if self.options["allow_missing"] and self.shape != "series":
            raise InputError(f"{self}: only a series waits for missing entities. Leave allow_missing= out.")


def _refuse_label(term: Node | None, what: str) -> None:
    if term is not None and term.shape == "label":
        raise InputError(
            f"{what} is {term}, which looks ahead. It is read at the decision, in labels too: "
            "use .latest() or .at(k)."
        )


@dataclass(frozen=True, eq=False, repr=False)
class EntityMethods:
    """The part of `Expr` that says whose values are read."""

    node: Node
    """The tree that the engine reads. It is no part of the stable interface."""

    def where(self: E, /, **keys: str | int | date | EntityMethods) -> E:
        """Fixes keys, or takes them from terms, so that decisions need not carry them.

        Args:
            **keys: For each key, a value or a term. A term is read at the decision, in labels too. With a
                column of an event log, the result has a value for each event.

        Examples:
            >>> view.read({"south": sales.where(shop="south")}, start="2024-04")
              observed_at  south
            0  2024-04-01      8
            >>> orders = pd.DataFrame({"decided_at": "2024-05-10", "nearest": ["south", "north"]})
            >>> view.training_set(orders, {"units": sales.where(shop=ak.given("nearest"))}).to_pandas()
               decided_at nearest  units
            0  2024-05-10   south      8
            1  2024-05-10   north     18
        """
        column = self._column("where")
        given = {k: v.node if isinstance(v, EntityMethods) else key_value(k, v) for k, v in keys.items()}
        where, keyed_by = dict(column.where) | given, getattr(column, "keyed_by", ())
        if keyed_by or any(isinstance(value, Node) for value in where.values()):
            return type(self)(Rekeyed(column.name, tuple(where.items()), keyed_by))
        return type(self)(nodes.Column(column.name, tuple(where.items())))

    def keyed_by(self: E, *columns: str) -> E:
        """The same event log, with these of its columns as its keys.

        A correction of such a column moves the event from that release on.

        Args:
            *columns: Columns of text or whole numbers. The log's own keys become ordinary columns.

        Examples:
            >>> taken = amount.keyed_by("shop").rolling("90d").sum()
            >>> view.scoring_set(["north", "south"], {"taken": taken}).to_pandas()
              decided_at   shop  taken
            0 2024-05-05  north  125.0
            1 2024-05-05  south  900.0
        """
        column = self._column("keyed_by")
        if type(column) is not nodes.Column or column.where:
            raise InputError(f"{self}.keyed_by() comes too late. Put it once, straight after ak.col().")
        return type(self)(Rekeyed(column.name, (), _names(columns, "keyed_by")))

    def across(
        self: E,
        *keys: str,
        by: EntityMethods | None = None,
        where: EntityMethods | None = None,
        max_age: Length | None = None,
        allow_missing: bool = False,
    ) -> CrossSection[E]:
        """The dataset's entities that differ only in these keys, waiting for a statistic.

        A series is compared period by period inside one vintage. A feature or a label is compared over the
        entities that were known at the decision, whichever rows were asked for.

        Args:
            *keys: The keys in which the entities differ.
            by: A term that groups them. Where it is null, so is the result.
            where: A boolean term that picks them.
            max_age: How long an entity still counts after its newest period, or `"forever"`. It is needed
                where entities have stopped.
            allow_missing: Whether a series' period has a value while it lacks some of its entities.

        Examples:
            >>> view.read({"share": sales / sales.across("shop").sum()}, start="2024-03", end="2024-03")
                shop observed_at  share
            0  north  2024-03-01  0.625
            1  south  2024-03-01  0.375
        """
        for name, term in (("by", by), ("where", where)):
            if term is not None and not isinstance(term, EntityMethods):
                raise InputError(
                    f"{name}={term!r:.80} is not an expression. Build one from ak.col('dataset.column') "
                    "or ak.key('name')."
                )
        options = {
            "by": None if by is None else by.node,
            "where": None if where is None else where.node,
            "max_age": max_age if max_age in (None, "forever") else duration(max_age or "", "max_age"),
            "allow_missing": True if allow_missing else None,
        }
        return CrossSection(self, partial(Across, self.node, "across", _names(keys, "across"), options))

    def _column(self, method: str) -> nodes.Column:
        if not isinstance(self.node, nodes.Column):
            raise InputError(f"{self}.{method}() comes too late. Put it straight after ak.col().")
        return self.node


def _names(names: tuple[Any, ...], method: str) -> tuple[str, ...]:
    if not names or not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(
            f"{method}{names!r:.80} needs one or more different names, as in {method}('a', 'b')."
        )
    return names


@dataclass(frozen=True, eq=False, repr=False)
class CrossSection(Generic[E]):
    """The values of several entities, from `across`. A statistic makes an expression of them.

    Examples:
        >>> shops = sales.across("shop")
        >>> view.read({"range": shops.max() - shops.min()})["range"].tolist()
        [7.0, 14.0, 6.0, 10.0]
    """

    _operand: E
    _build: Callable[[str], Node]

    def __repr__(self) -> str:
        return str(self.mean()).removesuffix(".mean()")

    def _of(self, statistic: str) -> E:
        return type(self._operand)(self._build(statistic))

    def sum(self) -> E:
        """The total. It is null if no entity has a value.

        Examples:
            >>> view.read({"total": sales.across("shop").sum()})["total"].tolist()
            [15.0, 26.0, 24.0, 26.0]
        """
        return self._of("sum")

    def mean(self) -> E:
        """The mean of the values.

        Examples:
            >>> view.read({"mean": sales.across("shop").mean()})["mean"].tolist()
            [7.5, 13.0, 12.0, 13.0]
        """
        return self._of("mean")

    def median(self) -> E:
        """The middle value, or the mean of the two in the middle.

        Examples:
            >>> view.read({"median": sales.across("shop").median()})["median"].tolist()
            [7.5, 13.0, 12.0, 13.0]
        """
        return self._of("median")

    def min(self) -> E:
        """The smallest value.

        Examples:
            >>> view.read({"least": sales.across("shop").min()})["least"].tolist()
            [4.0, 6.0, 9.0, 8.0]
        """
        return self._of("min")

    def max(self) -> E:
        """The largest value.

        Examples:
            >>> view.read({"most": sales.across("shop").max()})["most"].tolist()
            [11.0, 20.0, 15.0, 18.0]
        """
        return self._of("max")

    def std(self) -> E:
        """The sample standard deviation, which divides by n - 1.

        Examples:
            >>> view.read({"std": sales.across("shop").std()})["std"].round(2).tolist()
            [4.95, 9.9, 4.24, 7.07]
        """
        return self._of("std")

    def count(self) -> E:
        """How many entities have a value.

        Examples:
            >>> view.read({"shops": sales.across("shop").count()})["shops"].tolist()
            [2, 2, 2, 2]
        """
        return self._of("count")

    def rank(self) -> E:
        """Each entity's place, from 1 for the smallest value. Equal values share the mean of their places.

        Examples:
            >>> view.read({"units": sales, "rank": sales.across("shop").rank()}, start="2024-04")
                shop observed_at  units  rank
            0  north  2024-04-01     18   2.0
            1  south  2024-04-01      8   1.0
        """
        return self._of("rank")

    def zscore(self) -> E:
        """How many standard deviations each entity lies above the mean.

        Examples:
            >>> view.read({"units": sales, "z": sales.across("shop").zscore()}, start="2024-04")
                shop observed_at  units         z
            0  north  2024-04-01     18  0.707107
            1  south  2024-04-01      8 -0.707107
        """
        return self._of("zscore")
