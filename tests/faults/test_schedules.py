"""A sample of the fault schedules, and the referee's own controls. `make fault-test` plays all."""

import os

import pytest

from tests.faults.cases import CASES
from tests.faults.referee import ARITHMETIC, CLEAN, STOPPED, TWIN, Referee
from tests.faults.schedule import FIRST_RELAYED, Blow, Schedule
from veilmesh.peers import outputs
from veilmesh.peers.ledger import Ledger
from veilmesh.protocols.builtin.cdmf.terminal.closing import Closing
from veilmesh.protocols.builtin.clustering.terminal import AdjacencyList
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.randomness import Random, seed_secret
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.runtime import asking
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.store import Store

# Killing a process in this one's loop cancels handlers that have not begun.
pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(scope="module")
def referee(tmp_path_factory):
    return Referee(tmp_path_factory.mktemp("faults"))


def by_hand(case, *blows, **options):
    return Schedule(0, case, False, {"hosts": 3, "quorum": 0.5} | options, {}, list(blows))


def test_every_protocol_has_a_case():
    assert {case.protocol for case in CASES.values()} == set(registry.LOCATIONS)


@pytest.mark.parametrize("seed", range(len(CASES)))
def test_a_sample(referee, seed):
    referee.judge(Schedule.draw(seed))  # it asserts


@pytest.mark.wide
@pytest.mark.parametrize("case", ["cdmf tour", "cdmf tree", "fesog", "mpa-frf"])
def test_a_sample_through_the_relay(referee, case):
    referee.judge(Schedule.draw(FIRST_RELAYED + len(case), case))  # it asserts


# Seeds that once failed, each with the case that it then picked.
FOUND = [
    (205, "cdmf ring"),  # a tour skipped a user, and the result did not say so
    (7447, "cdmf tree"),  # a parcel was lost between two friends, and the result did not say so
    (12047, "cdmf tree"),
]


@pytest.mark.parametrize(("seed", "case"), FOUND)
def test_a_seed_that_once_failed(referee, seed, case):
    referee.judge(Schedule.draw(seed, case))  # it asserts


@pytest.mark.parametrize(("hosts", "ending"), [(3, CLEAN), (1, STOPPED)])
def test_users_whose_host_dies_after_the_last_round_have_not_finished(
    referee, monkeypatch, hosts, ending
):
    schedule, end = by_hand("dp-mf input", hosts=hosts), Session.end
    assert referee.judge(schedule)[0] == CLEAN
    monkeypatch.setattr(
        Session, "end", lambda it: it.node.stop() if it.node.name == "host-1" else end(it)
    )
    assert referee.judge(schedule)[0] == ending


# The referee's own controls: each plants a fault that it must see.


def test_it_sees_a_wait_with_no_deadline(referee, monkeypatch):
    schedule = by_hand("lf-gdpr", Blow("host-1", "kill", 0.3, None))
    assert referee.judge(schedule)[0] == TWIN
    monkeypatch.setattr(asking.Asker, "_give_up", lambda *_: None)
    monkeypatch.setattr("tests.faults.referee.TIMEOUT_S", 100)
    with pytest.raises(AssertionError, match="it hung"):
        referee.judge(schedule)


def test_it_sees_fresh_noise_for_a_repeated_question(referee, monkeypatch):
    schedule = by_hand("ldpgen", adversary="duplicate:1")
    assert referee.judge(schedule)[0] == CLEAN
    party = "veilmesh.protocols.runtime.party.NodeParty"
    monkeypatch.setattr(f"{party}.restore", lambda *_: None)
    monkeypatch.setattr(f"{party}.random", lambda *_: Random(os.urandom(32)))
    monkeypatch.setattr(AdjacencyList, "_answer", forgetful(AdjacencyList._answer))
    with pytest.raises(AssertionError, match="it overspent"):
        referee.judge(schedule)


def forgetful(answer):
    def forgetting(star, *arguments):
        star._history = ()
        return answer(star, *arguments)

    return forgetting


def test_it_sees_a_ledger_that_understates(referee, monkeypatch):
    monkeypatch.setattr(Ledger, "most_spent", 0.5)
    with pytest.raises(AssertionError, match="it understates"):
        referee.judge(by_hand("dp-mf gradient"))


def test_it_sees_a_sum_that_is_slightly_wrong(referee, monkeypatch):
    schedule = by_hand("fesog", dropout=0.2)
    assert referee.judge(schedule)[0] == ARITHMETIC
    from_words = SumParameters.from_words
    monkeypatch.setattr(SumParameters, "from_words", lambda *given: 0.99 * from_words(*given))
    with pytest.raises(AssertionError, match=r"the sum of .* is wrong"):
        referee.judge(schedule)


def test_it_sees_a_restart_that_forgets_its_randomness(referee, monkeypatch):
    schedule = by_hand("dp-mf gradient", Blow("host-1", "kill", 0.5, 0.05))
    assert referee.judge(schedule) == (CLEAN, 1)
    open_state = Session.open_state

    def forgetting(session):
        open_state(session)
        session.secret = seed_secret(session.node.seed)

    monkeypatch.setattr(Session, "open_state", forgetting)
    with pytest.raises(AssertionError, match="the published result is wrong"):
        referee.judge(schedule)


def test_it_sees_outputs_that_a_power_cut_would_lose(referee, monkeypatch):
    schedule = by_hand("dp-bias")
    assert referee.judge(schedule)[0] == CLEAN
    monkeypatch.setattr(outputs, "sync_folder", lambda folder: None)
    with pytest.raises(AssertionError, match="it hides who is missing"):
        referee.judge(schedule)


def test_it_sees_a_charge_that_never_reached_the_disk(referee, monkeypatch):
    schedule, put = by_hand("ldpgen"), Store.put
    assert referee.judge(schedule)[0] == CLEAN
    monkeypatch.setattr(Store, "put", lambda *it: "ledger" in it[1][0] or put(*it))
    with pytest.raises(AssertionError, match="a charge was lost"):
        referee.judge(schedule)


def test_it_sees_wrong_scores_after_losses_in_two_epochs(referee, monkeypatch):
    schedule, unpair = by_hand("cdmf ring", Blow("host-1", "kill", 0.6, None)), Closing._unpair
    assert referee.judge(schedule)[0] == ARITHMETIC

    async def doubling(closing, *given):
        return [closing._member.cipher.add(each, each) for each in await unpair(closing, *given)]

    monkeypatch.setattr(Closing, "_unpair", doubling)
    with pytest.raises(AssertionError, match="wrong scores"):
        referee.judge(schedule)


@pytest.mark.parametrize("victim", ["collector", "keyserver", "host-1"])
@pytest.mark.parametrize("verb", ["fail a commit", "fail a kept commit", "cut power"])
def test_a_fault_of_the_disk_changes_nothing(referee, victim, verb):
    assert referee.judge(by_hand("dp-bias", Blow(victim, verb, 0.4, 0.05))) == (CLEAN, 1)


@pytest.mark.parametrize("verb", ["kill", "submit the same", "submit another"])
def test_a_fault_of_the_operator_changes_nothing(referee, verb):
    assert referee.judge(by_hand("dp-bias", Blow("operator", verb, 0.4, 40))) == (CLEAN, 1)
