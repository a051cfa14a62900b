"""`--one-end`: no friendship costs more than epsilon at its two ends together."""

import numpy as np
import pytest

from tests.harness import crash_at_commit, play, table_of, variant
from tests.protocols.builtin.clustering.graphs import planted
from tests.protocols.builtin.clustering.plaintext import PlaintextSurvey
from veilmesh.peers.policy import Policy
from veilmesh.protocols.builtin.clustering import DGC_LDP, DgcSettings
from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.builtin.clustering.collector import DgcCollector
from veilmesh.protocols.builtin.clustering.ends import falls_to
from veilmesh.protocols.builtin.clustering.keyserver import MAX_BLOCKS, PairLedger
from veilmesh.protocols.builtin.clustering.messages import (
    Booking,
    CountsQuery,
    CountsReport,
    EdgesQuery,
    Terms,
    pack_set,
)
from veilmesh.protocols.builtin.clustering.terminal import OneEnd
from veilmesh.protocols.core.errors import InputError, Refused
from veilmesh.protocols.core.party import KEYSERVER, Step
from veilmesh.protocols.core.records import Done

pytestmark = pytest.mark.plain_links

ONE_END = {"undirected": True, "one_end": True}
SMALL, SPARSE = planted(90, 3, 8), planted(500, 3, 5, mixing=0.1)
TWIN = variant(DGC_LDP, "one-end-twin", f"{__name__}:TWIN", collector=f"{__name__}:twin")
SWAPPER = variant(DGC_LDP, "swapper", f"{__name__}:SWAPPER", collector=f"{__name__}:swapper")


async def twin(party, settings, catalogue):
    return await DgcCollector(party, PlaintextSurvey(party, SMALL, True), settings).run()


def cost_of_each_pair(users, asked):
    """`asked` holds a user, the query's columns, its epsilon, and whether it asks for bits."""
    cost = np.zeros((users, users))
    for user, packed, epsilon, bits in asked:
        columns = unpack_columns(packed, users)
        cost[user, columns[falls_to(np.array(user), columns)] if bits else columns] += epsilon
    np.fill_diagonal(cost, 0)
    return cost + cost.T


@pytest.fixture(scope="module")
def in_waves():
    """The run, and every query that a terminal answered."""
    asked, answer = [], OneEnd._answer

    def spy(self, digest, query, *rest):
        report = answer(self, digest, query, *rest)
        asked.append((self._party.me, query.columns, query.epsilon, isinstance(query, EdgesQuery)))
        return report

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OneEnd, "_answer", spy)
        return SPARSE.play(epsilon=2.5, **ONE_END), asked


def test_a_run_spends_epsilon_on_a_pair_and_no_more(in_waves):
    played, asked = in_waves
    assert {"wave 1", "feedback"} <= {each.name for each in played.reports.outcome.rounds}
    assert not played.missing
    assert cost_of_each_pair(500, asked).max() == pytest.approx(2.5)
    assert max(account.most_spent for account in played.reports.stats.values()) == 2.5


def test_it_clusters_better_than_both_ends_do(in_waves):
    both = SPARSE.ami(SPARSE.play(epsilon=2.5, undirected=True))
    assert SPARSE.ami(in_waves[0]) > max(both + 0.05, 0.7)


def test_without_noise_it_equals_the_plaintext_twin_over_real_processes():
    played = SMALL.play(epsilon=1000.0, engine="processes", **ONE_END)
    assert played.published() == SMALL.play(TWIN, epsilon=1000.0, **ONE_END).published()
    assert SMALL.ami(played) > 0.85


@pytest.mark.wide
@pytest.mark.parametrize("name", ["keyserver", "collector", "host-1"])
def test_a_restart_in_mid_run_changes_nothing(in_waves, name):
    restarted = SPARSE.play(epsilon=2.5, inject_faults=crash_at_commit(name, 7), **ONE_END)
    assert restarted.meter.restarts == 1
    assert restarted.published() == in_waves[0].published()


def test_each_pair_falls_to_exactly_one_end_and_each_user_gets_about_half():
    users = np.arange(400)
    own = falls_to(users[:, None], users)
    assert (own ^ own.T).tolist() == (users[:, None] != users).tolist()
    assert 160 < own.sum(axis=1).min() <= own.sum(axis=1).max() < 240


def booking(users, rows, columns, epsilon, bits=False, name=b""):
    terms = Terms(name, pack_set(np.array(columns), users), epsilon, bits)
    return Booking([(pack_set(np.array(rows), users), terms)])


@pytest.mark.parametrize("seed", range(20))
def test_no_bookings_that_are_taken_overspend_a_pair(seed):
    random, ledger, asked, refused = np.random.default_rng(seed), PairLedger(7, 1.0), [], 0
    for number in range(40):
        rows, columns = (np.sort(random.permutation(7)[: random.integers(1, 4)]) for _ in "rc")
        epsilon, bits = float(random.choice([0.125, 0.5, 0.75, 1])), bool(random.integers(2))
        wanted = booking(7, rows, columns, epsilon, bits, bytes([number]))
        terms = wanted.queries[0][1]
        try:
            ledger.book(wanted)
        except Refused:
            refused += 1
        cleared = [user for user in range(7) if ledger.clears(user, terms.digest())]
        asked += [(user, terms.columns, epsilon, bits) for user in cleared]
    assert refused
    assert 0 < cost_of_each_pair(7, asked).max() <= 1


def test_a_booking_is_taken_whole_or_not_at_all_and_may_be_repeated():
    ledger, first, second = PairLedger(7, 1.0), booking(7, [0], [1], 1.0), booking(7, [1], [0], 1.0)
    with pytest.raises(Refused, match="at both ends"):
        ledger.book(Booking(first.queries + second.queries))
    assert not ledger.clears(0, first.queries[0][1].digest())
    assert [ledger.book(second), ledger.book(second)] == [True, False]


@pytest.mark.parametrize("epsilon", [float("nan"), float("inf"), -1.0, 0.0, 1.5])
def test_a_senseless_booking_is_refused(epsilon):
    with pytest.raises(Refused, match="epsilon must be"):
        PairLedger(7, 1.0).book(booking(7, [0], [1], epsilon))


def test_bookings_are_limited_in_number():
    ledger = PairLedger(MAX_BLOCKS + 2, 1.0)
    for user in range(1, MAX_BLOCKS + 1):
        ledger.book(booking(MAX_BLOCKS + 2, [user], [0], 1.0))
    with pytest.raises(Refused, match="at most"):
        ledger.book(booking(MAX_BLOCKS + 2, [MAX_BLOCKS + 1], [0], 1.0))


async def swapper(party, settings, catalogue):
    """Books a query truly for user 0, and on false terms for users 1 to 3. Then asks five."""
    query = CountsQuery(pack_set(np.array([5]), 9), 0.5, 1, b"")
    true, other = Terms.of(query), pack_set(np.array([6]), 9)
    each = [
        true,
        Terms(true.query, other, 0.5, False),
        Terms(true.query, true.columns, 0.1, False),
        Terms(true.query, true.columns, 0.5, True),
    ]
    booked = [(pack_set(np.array([user]), 9), terms) for user, terms in enumerate(each)]
    await party.request(KEYSERVER, Step(1, "ask"), Booking(booked), Done)
    answered = []
    for user in range(5):
        try:
            await party.request(user, Step(1, "ask"), query, CountsReport)
            answered.append(user)
        except Refused:
            pass
    return answered


def test_a_terminal_answers_only_what_was_truly_booked_for_it():
    users = list("abcdefghi")
    table = table_of(source=users, target=users[::-1])
    assert play(SWAPPER, DgcSettings(epsilon=1.0, **ONE_END), table, users).published() == [0]


def test_it_declares_its_trust_and_needs_a_peers_consent():
    plain, one_end = DgcSettings(undirected=True), DgcSettings(**ONE_END)
    assert (DGC_LDP.privacy(plain).trusts, DGC_LDP.needs_keyserver(plain)) == ((), False)
    declared = DGC_LDP.privacy(one_end)
    assert declared.trusts == ("keyserver",)
    assert "epsilon is 8" in declared.leaks[0]
    Policy(protocols=["dgc-ldp"]).check("dgc-ldp", DGC_LDP.privacy(plain))
    Policy(protocols=["dgc-ldp"], allow=["one-end"]).check("dgc-ldp", declared)
    with pytest.raises(Refused, match="does not allow a one-end run"):
        Policy(protocols=["dgc-ldp"]).check("dgc-ldp", declared)


def test_it_needs_friendships():
    with pytest.raises(InputError, match="--one-end needs --undirected"):
        DgcSettings(one_end=True)
