"""Picks the engine for a job."""

from collections.abc import Callable
from typing import NamedTuple

from pcfgkit.engines.base import Cost, Engine, Query
from pcfgkit.engines.dense.engine import DenseEngine
from pcfgkit.engines.linear.engine import LinearEngine
from pcfgkit.engines.reference.engine import ReferenceEngine
from pcfgkit.engines.rewritten import Rewritten
from pcfgkit.engines.sparse.engine import SparseEngine
from pcfgkit.engines.tiled.engine import TiledEngine
from pcfgkit.errors import UsageError
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rewriting import rewritten

ENGINES: dict[str, Callable[[Grammar], Engine]] = {
    "linear": LinearEngine,
    "dense": DenseEngine,
    "tiled": TiledEngine,
    "sparse": SparseEngine,
    "reference": ReferenceEngine,
}
"""From the most special. The first that gives a cost is taken, so later ones compile nothing."""

_TAKES = {
    "linear": "left- or right-linear grammars, in which only the last child of each rule, or only "
    "the first, is a phrase",
    "dense": "grammars of binary, unary and lexical rules",
}


class Choice(NamedTuple):
    name: str
    engine: Engine
    cost: Cost


def choose(grammar: Grammar, batch: Batch, query: Query, name: str | None = None) -> Choice:
    """The engine of this name, or else the one that suits."""
    if batch.rewrite:
        rewriting = batch.rewrite(grammar.table, grammar.start_index)
        inner = choose(rewritten(grammar, rewriting), batch._replace(rewrite=None), query, name)
        return inner._replace(engine=Rewritten(grammar, rewriting, inner.engine))
    if name is not None and name not in ENGINES:
        raise UsageError(f"unknown layout {name!r}; use None, or one of {', '.join(ENGINES)}")
    query = query._replace(insist=True) if name else query
    for each in ENGINES if name is None else [name]:
        engine = ENGINES[each](grammar)
        cost = engine.cost(batch, query)
        if cost and (cost.is_wide or not query.wide):
            return Choice(each, engine, cost)
    takes = f", which is for {_TAKES[name]}," if name in _TAKES else ""
    raise UsageError(f"the {name} layout{takes} cannot take this job; leave the layout unset")
