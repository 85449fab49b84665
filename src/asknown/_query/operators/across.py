"""A statistic over the entities that differ only in some keys."""

from uuid import uuid4

from asknown._model import nodes
from asknown._model.entities import Across
from asknown._model.nodes import Call, Node
from asknown._query.bind.types import require_numbers
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.terms import Term, all_sources
from asknown._query.fetch.readings import Selection
from asknown._query.operators.latest import within_age
from asknown._query.stages.binder import Comparison, StagingBinder
from asknown._query.stages.change_points import lengths_in
from asknown._query.stages.columns import key_types, needed_keys
from asknown._query.stages.cross_sections import Compared, CrossSections
from asknown._query.stages.groups import PER_MEMBER
from asknown._query.stages.panels import VALUE, InPeriod, Panel
from asknown._query.stages.peers import Peers
from asknown._query.values import NUMERIC
from asknown._time.duration import Duration
from asknown.errors import InputError


def bind(
    binder: StagingBinder,
    node: Across,
    *keys: str,
    by: Node | None,
    where: Node | None,
    max_age: Duration | str | None,
    allow_missing: bool | None,
) -> Series | Term:
    limit = max_age if isinstance(max_age, Duration) else None
    if node.shape == "series":
        return _series(binder, node, limit, bool(allow_missing))
    inner = binder.among_peers(node)
    operand = inner.term(node.operand)
    peers = _peers(inner, node, operand, limit)
    stage = inner.once(
        (peers.keys, peers.shared, peers.sources, peers.by, peers.where, limit),
        lambda: CrossSections(
            peers, {s: within_age(_existence(inner, s), limit) for s in peers.sources if limit}
        ),
    )
    binder.comparisons.append(Comparison(node, peers.sources, None))
    inputs = tuple(term for term in (operand, peers.by, peers.where) if term is not None)
    asked = (
        peers.keys
        if node.statistic in PER_MEMBER
        else {*peers.shared, *dict(needed_keys(inputs[1:2] if by else ()))}
    )
    lengths = lengths_in([inner.placed(each) for each in node.operands], inputs)
    return Compared(
        _type(node, operand.type),
        (),
        str(node),
        stage,
        inputs,
        None if node.shape != "label" else "instant" if operand.by_instant else "day",
        {key: peers.sources[0] for key in peers.keys if key in asked},
        statistic=node.statistic,
        lengths=None if lengths is None else [*lengths, *filter(None, [limit])],
    )


def _series(binder: StagingBinder, node: Across, max_age: Duration | None, allow_missing: bool) -> Series:
    inner, label = binder.apart().among_peers(node), binder.label
    series = inner.series(node.operand)
    _check_series(node, series)
    gaps = None if label is None else _gaps(node, label)
    allow_missing |= gaps == "skip"
    operand = InPeriod(series.type, series.sources, series, label is not None)
    peers = _peers(inner.in_periods(series.axis), node, operand, max_age)
    binder.comparisons.append(Comparison(node, peers.sources, label))
    unfilled = tuple(_existence(inner, source) for source in peers.sources if series.is_filled)
    panel = Panel(
        operand, peers, node.statistic, max_age, gaps, allow_missing, binder.job_of(inner), unfilled
    )
    name = repr((str(node), node.functions and uuid4(), label is None, gaps))
    return binder.column(Selection(panel.dataset(name, _type(node, series.type), binder.columns), {}), VALUE)


def _check_series(node: Across, series: Series) -> None:
    if (frequency := series.axis.frequency) in ("records", "events"):
        step = ".latest()" if frequency == "records" else "a window, such as .rolling('30d').sum(),"
        raise InputError(
            f"{node} compares periods, and {frequency} have none in common. Put {step} before .across()."
        )
    if any(source.mapped for source in series.sources):
        raise InputError(f"{node} has a key that is read at the decision. Put .latest() before .across().")
    for part in nodes.walk(node):
        if isinstance(part, Call) and part.operator in ("settled", "at_age"):
            raise InputError(
                f"{node}: {part.suffix()} changes between releases. Put it after .across()'s statistic."
            )


def _gaps(node: Across, label: Call) -> str | float | None:
    """What the label's gaps= means for a missing entity. A number stands in only for the label's own series."""
    if label.options.get("wait") is None:
        raise InputError(
            f"{label} is a label on a statistic of several entities, so it must say how long to wait for the "
            f"late ones. Add wait= to .{label.operator}(), such as wait='4w'."
        )
    gaps = label.options["gaps"]
    if gaps == "last" or (
        gaps not in (None, "drop") and label.operand == node and node.statistic not in PER_MEMBER
    ):
        return 0.0 if gaps == "false" else gaps
    return None


def _peers(binder: StagingBinder, node: Across, operand: Term, max_age: Duration | None) -> Peers:
    keys = tuple(dict(needed_keys([operand])))
    for key in node.arguments:
        if key not in keys:
            raise InputError(
                f"{node}: {key!r} is not a key of {node.operand}, whose keys are {list(keys)}. Name one of them."
            )
    sources = tuple(dict.fromkeys(s for s in all_sources([operand]) if {*s.row_keys.values()} == {*keys}))
    if not sources:
        raise InputError(
            f"{node}: no one dataset here has all the keys {list(keys)}, so none lists the entities."
        )
    if max_age is not None and not (sources := tuple(s for s in sources if s.dataset.spec.observed_by)):
        raise InputError(f"{node}: max_age= counts from observed_at, which its dataset lacks. Leave it out.")
    by, where = (node.options[name] and binder.term(node.options[name]) for name in ("by", "where"))
    if where is not None and where.type != "boolean":
        raise InputError(f"{node}: where= takes a boolean, not {where.type}. Compare it first.")
    for key in key_types(needed_keys(filter(None, (operand, by, where)))):
        if key not in keys:
            raise InputError(
                f"{node}: the entities have no key {key!r}, which by= or where= needs. Fix it with .where({key}=...)."
            )
    return Peers(keys, tuple(key for key in keys if key not in node.arguments), sources, by, where)


def _type(node: Across, kind: str) -> str:
    if node.statistic == "count":
        return "integer"
    if kind == "text" or (kind not in NUMERIC and node.statistic not in ("min", "max", "rank")):
        require_numbers(node, kind)
    return "float" if kind in NUMERIC or node.statistic == "rank" else kind


def _existence(binder: StagingBinder, source: Selection) -> Series:
    if not source.dataset.spec.is_events:  # a period counts if it has a value in any column
        binder.columns[source.dataset] = None
    return binder.column(source, None)
