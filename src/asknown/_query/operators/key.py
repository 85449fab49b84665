"""One of the keys of each entity that `across` compares. Elsewhere it is that column of the decisions."""

from asknown._model.given import OfDecision
from asknown._query.evaluate.terms import Supplied, Term
from asknown._query.operators import given
from asknown._query.stages.binder import StagingBinder
from asknown._query.stages.columns import show_keys
from asknown._storage.log import unknown


def bind(binder: StagingBinder, node: OfDecision) -> Term:
    name, keys = node.column or "", binder.peer_keys
    if keys is None:
        return given.bind(binder, node)
    if name not in keys:
        raise unknown("key", name, keys, "the entities of across")
    kind = keys[name].dataset.manifest.key_types[name]
    return Supplied(kind, (), str(node), show_keys, keys={name: keys[name]})
