"""Each clustering protocol's own collector, given exact answers."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import msgspec
import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering.baselines import ldpgen as ldpgen_collector
from veilmesh.protocols.builtin.clustering.baselines import lf_gdpr as lf_gdpr_collector
from veilmesh.protocols.builtin.clustering.collector import DgcCollector
from veilmesh.protocols.builtin.clustering.queries import Arcs, Counts, Grouping, Queries
from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings, DgcSettings
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.system.loop import run_to_end

S = TypeVar("S", bound=ClusteringSettings)
T = TypeVar("T")

_SHARPEST = 1e4  # an epsilon at which the collector expects no noise


def dgc_ldp(settings: DgcSettings, arcs: sparse.csr_array, random: Random) -> Integers:
    trusting = msgspec.structs.replace(
        settings, screen=False
    )  # nobody lies, and it halves the time
    return _exactly(lambda *given: DgcCollector(*given).run(), trusting, arcs, random)


def lf_gdpr(settings: ClusteringSettings, arcs: sparse.csr_array, random: Random) -> Integers:
    return _exactly(lf_gdpr_collector.inquire, settings, arcs, random)


def ldpgen(settings: ClusteringSettings, arcs: sparse.csr_array, random: Random) -> Integers:
    return _exactly(ldpgen_collector.inquire, settings, arcs, random)


def _exactly(
    inquire: Callable[[Party, Queries, S], Coroutine[Any, Any, Clustering]],
    settings: S,
    arcs: sparse.csr_array,
    random: Random,
) -> Integers:
    async def offload(work: Callable[[], T], cost: float) -> T:
        await asyncio.sleep(0)  # let Ctrl-C through
        return work()

    # All that these collectors ask of a party, once their queries go elsewhere.
    alone = SimpleNamespace(
        run=SimpleNamespace(users=range(arcs.shape[0])),
        random=random.child,
        offload=offload,
        progress=lambda _: None,
        note=lambda _: None,
        set_aside=lambda *_: None,
    )
    party, sharp = cast(Party, alone), msgspec.structs.replace(settings, epsilon=_SHARPEST)
    found = run_to_end(asyncio.new_event_loop, inquire(party, _Exact(party, arcs), sharp))
    return np.array(found.clusters)


class _Exact(Queries):
    """Reads every answer off the true graph."""

    def __init__(self, party: Party, arcs: sparse.csr_array) -> None:
        super().__init__(party)
        self._arcs = arcs

    async def edges(self, name: str, users: Integers, columns: Integers, epsilon: float) -> Arcs:
        tails, heads = self._arcs[users][:, columns].sorted_indices().nonzero()
        return Arcs(users, columns, tails.astype(np.int64), heads.astype(np.int64), epsilon)

    async def rows(self, name: str, epsilon: float) -> tuple[Integers, sparse.csr_array]:
        return np.arange(self._users), self._arcs.astype(np.int8)

    async def counts(
        self, name: str, groupings: Sequence[Grouping], epsilon: float
    ) -> list[Counts]:
        def count(asked: Grouping) -> Counts:
            members = sparse.eye_array(asked.groups, format="csr")[asked.group_of]
            arcs = self._arcs[asked.users][:, asked.columns]
            return Counts(asked.users, (arcs @ members).toarray())

        return list(map(count, groupings))
