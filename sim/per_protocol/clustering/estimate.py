"""The time and bytes of a clustering run: its rounds are planned from the true degrees, and priced.

There is one function a protocol, each with the signature of `cdmf.estimate`.
"""

import math
import ssl
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from veilmesh.protocols.builtin.cdmf.costs import Speed
from veilmesh.protocols.builtin.clustering import consensus, costs, plan
from veilmesh.protocols.builtin.clustering.baselines import common as baselines
from veilmesh.protocols.builtin.clustering.messages import labels_size, set_size
from veilmesh.protocols.builtin.clustering.noise import false_tie_chance, flip_chance
from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.experiment.estimate import Estimate
from veilmesh.sim.per_protocol.speed import measure_speed

# The runtime's CPU seconds, on the machine to which `costs` was fitted.
_START_S = 0.52
_PROCESS_S = 0.05
_ROUND_S = 0.012
_USER_S = 4e-5  # to enrol a terminal and start it
_ROW_S = 1.2e-6  # to deal a row to its host and load it
_HOST_ANSWER_S = 4e-5  # to store and send an answer
_COLLECTOR_ANSWER_S = 1e-5

_ANSWER_BYTES = 60
_CLEARANCE_BYTES = 130
# From 3.5 on, each of OpenSSL's handshakes also carries an ML-KEM-768 key and its ciphertext.
_POST_QUANTUM_BYTES = (1_184 + 1_088) * (ssl.OPENSSL_VERSION_INFO >= (3, 5))
_HOST_BYTES = 6_200 + 2 * _POST_QUANTUM_BYTES  # its handshakes, and what all plans' parts share
_SERVERS_BYTES = 4_000 + _POST_QUANTUM_BYTES
_INDEX_BYTES = 3.75  # for each user, to each host
_ID_COPIES = 4  # two in its enrolment, one in its host's part of the plan, one for the key server
_NUMBER_BYTES = 10  # a user's number in both plans, and the lengths of those ids
_UNPLACED_SHARE = 0.2  # of the users outside the core, once the waves are over
_ASKED_AGAIN_SHARE = 0.6  # of the users, in a feedback round
_KEY_BITS = 512  # only the interpreter's speed is wanted, and this is the quickest to measure


class _Run:
    """Adds up the rounds. Hosts work side by side; the collector's own work waits for them."""

    def __init__(
        self, settings: ClusteringSettings, table: Table, ids: Sequence[str], hosts: int, cores: int
    ) -> None:
        users = len(ids)
        self.settings, self.users = settings, users
        self._hosts, self._cores = hosts, cores
        ends = Counter(table.columns["source"])
        if settings.undirected:
            ends.update(table.columns["target"])
        self.degrees: Floats = np.zeros(users)  # highest first
        self.degrees[: len(ends)] = sorted(ends.values(), reverse=True)
        self.seconds = _START_S
        self.bytes = _SERVERS_BYTES + hosts * (_HOST_BYTES + _INDEX_BYTES * users)
        self.bytes += _ID_COPIES * sum(map(len, ids)) + _NUMBER_BYTES * users
        self._share(hosts * _PROCESS_S + users * _USER_S, ends.total() * _ROW_S)

    def counts(self, asked: int, columns: int, groups: int, cohorts: int = 1) -> None:
        query = cohorts * self._columns(columns) + labels_size(columns, groups)
        read = 2 * costs.read_counts(asked, groups)
        self._round(asked, query, groups, costs.counts_answer(groups), read)

    def edges(self, asked: int, columns: int, true: float, epsilon: float) -> float:
        """Returns the number of arcs reported."""
        false = columns * flip_chance(epsilon)
        arcs = asked * false + true * (1 - 2 * flip_chance(epsilon))
        report, read = set_size(round(arcs / asked), columns), 2 * costs.read_edges(asked, arcs)
        self._round(asked, self._columns(columns), report, costs.edges_answer(false), read)
        return arcs

    def links(self, members: int, true: float, epsilon: float) -> float:
        """The linked pairs among some users, where `true` arcs join them."""
        flip = flip_chance(epsilon)
        if self.settings.undirected:
            false = false_tie_chance(epsilon, self.settings.reporters)
            return (members**2 * false + true * (1 - 2 * flip)) / 2
        return members**2 * flip * (1 - flip / 2) + true * (1 - 2 * flip)

    def _columns(self, count: int) -> int:
        return 0 if count == self.users else set_size(count, self.users)

    def _round(self, asked: int, query: int, report: int, answer_s: float, read_s: float) -> None:
        self.bytes += min(self._hosts, asked) * query + asked * (_ANSWER_BYTES + report)
        self._share(asked * (answer_s + _HOST_ANSWER_S), asked * _COLLECTOR_ANSWER_S + read_s)
        self.seconds += _ROUND_S
        if self.settings.reporters == "one end":  # each terminal has the query cleared first
            self.bytes += query + asked * _CLEARANCE_BYTES
            self._share(asked * _HOST_ANSWER_S, asked * _HOST_ANSWER_S)

    def _share(self, hosts_s: float, alone_s: float) -> None:
        self.seconds += hosts_s / min(self._hosts, self._cores) + alone_s


def _dgc_ldp(run: _Run) -> None:
    users, degrees, reporters = run.users, run.degrees, run.settings.reporters
    epsilon, size = run.settings.allowance, run.users
    one_end = reporters == "one end"
    if plan.MIN_CORE < users <= plan.largest_core(epsilon):
        epsilon -= (1 + one_end) * plan.probe_epsilon(epsilon, users)
        run.counts(users, users, 1)
    if users > plan.MIN_CORE and not plan.everyone_fits(degrees.mean(), users, epsilon, reporters):
        epsilon -= (1 + one_end) * plan.degree_epsilon(epsilon)
        run.counts(users, users, 1)
        size = plan.core_size(degrees, epsilon, reporters)

    true = degrees[:size].sum() ** 2 / max(degrees.sum(), 1)
    arcs, links = run.edges(size, size, true, epsilon), run.links(size, true, epsilon)
    # Nobody knows the number of clusters yet. Real graphs show about this many before merging.
    tried = min(round(0.7 * math.sqrt(size)), 64)
    run.seconds += (
        costs.screening(size, arcs) + costs.links(size, arcs) + costs.embedding(size, links)
    )
    run.seconds += costs.split(size, tried, [tried] * 3) + costs.block_model(size, links, tried)
    if size == users:
        return
    if size <= consensus.MAX_MEMBERS:  # about half of such cores are sampled
        run.seconds += costs.consensus(size, consensus.LABEL_COUNTS) / 2
    clusters, placed = run.settings.clusters or max(tried // 2, 2), size
    waves = plan.waves(np.arange(users), size)
    for wave in waves:
        run.counts(len(wave), placed, clusters)
        placed += round(len(wave) * (1 - _UNPLACED_SHARE))
    unsure = users - placed
    if not one_end and (witnesses := plan.witness_count(size, unsure, epsilon)):
        arcs = run.edges(witnesses, unsure, 0, epsilon)
        run.seconds += costs.arc_evidence(unsure, arcs, clusters)
    asked = round(users * _ASKED_AGAIN_SHARE)
    for _ in range(plan.feedback_rounds(reporters)):
        run.counts(asked, placed, clusters, cohorts=len(waves))
    run.seconds += 2 * costs.count_evidence(users, users + asked, clusters)


def _lf_gdpr(run: _Run) -> None:
    users, true, epsilon = run.users, run.degrees.sum(), baselines.lf_gdpr_budget(run.settings)[1]
    run.counts(users, users, 1)
    arcs = run.edges(users, users, true, epsilon)
    run.seconds += costs.calibration(users, arcs)
    run.seconds += costs.louvain(users, 2 * run.links(users, true, epsilon))


def _ldpgen(run: _Run) -> None:
    groups = min(baselines.RANDOM_GROUPS, run.users)
    for counts in baselines.ldpgen_counts(run.settings):
        run.counts(run.users, run.users, groups)
        run.seconds += costs.split(run.users, groups, counts)
        groups = max(counts)


def _estimator(rounds: Callable[[_Run], None]) -> Callable[..., Estimate]:
    def estimate(
        settings: ClusteringSettings,
        catalogue: None,
        table: Table,
        users: Sequence[str],
        *,
        hosts: int,
        cores: int,
        friends: object = None,
    ) -> Estimate:
        run = _Run(settings, table, users, min(hosts, len(users)), cores)
        rounds(run)
        slowness = measure_speed(_KEY_BITS).slot_s / Speed.reference(_KEY_BITS).slot_s
        return Estimate(seconds=float(run.seconds * slowness), bytes=round(run.bytes))

    return estimate


dgc_ldp, lf_gdpr, ldpgen = map(_estimator, (_dgc_ldp, _lf_gdpr, _ldpgen))
