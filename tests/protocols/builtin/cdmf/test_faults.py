"""Crashes, restarts and terminals that are gone for good."""

import asyncio
import math
from functools import cache

import pytest

from tests.harness import crash, crash_at_commit
from tests.protocols.builtin.cdmf.reference import TOLERANCE, largest_error
from tests.protocols.builtin.cdmf.town import Town, friends_of, notes
from veilmesh.protocols.builtin.cdmf.messages import Backtrack
from veilmesh.protocols.builtin.cdmf.register import Register
from veilmesh.protocols.builtin.cdmf.terminal import role
from veilmesh.protocols.builtin.cdmf.terminal.closing import Closing
from veilmesh.protocols.builtin.cdmf.terminal.tour import Tour
from veilmesh.protocols.builtin.cdmf.terminal.tree import Tree
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.paillier import PaillierHolder

TOWN = Town.of(users=6, places=15, visits=2)
ALL_APART = {"hosts": 10}  # terminal i is alone on host i + 1


def commits_of(name, counter):
    async def inject_faults(engine):
        store = engine.nodes[name].store
        commit = store.commit

        def counted():
            counter.append(store.dirty)
            commit()

        store.commit = counted

    return inject_faults


@cache
def unbroken(walk, name):
    counter = []
    played = TOWN.play(walk=walk, job={"inject_faults": commits_of(name, counter)})
    return played, sum(counter)


@pytest.mark.wide
@pytest.mark.parametrize("walk", ["tour", "tree"])
@pytest.mark.parametrize("name", ["keyserver", "collector", "host-1"])
def test_a_crash_at_any_commit_changes_nothing(seen, monkeypatch, name, walk):
    opened, decrypt = set(), PaillierHolder.decrypt

    def spy(holder, ciphertexts):
        plaintexts = decrypt(holder, ciphertexts)
        opened.update(plaintexts)
        return plaintexts

    monkeypatch.setattr(PaillierHolder, "decrypt", spy)
    expected, commits = unbroken(walk, name)
    scores, first_opened = dict(seen.scores), set(opened)
    stride = math.ceil(commits / 8)
    for count in range(1 + Random.from_seed(1, name).below(stride), commits - 1, stride):
        played = TOWN.play(walk=walk, job={"inject_faults": crash_at_commit(name, count)})
        assert played.meter.restarts == 1
        assert (played.delivered, seen.scores) == (expected.delivered, scores)
        assert not played.missing
    assert opened == first_opened  # the key server never saw one value under two masks


@pytest.mark.wide
@pytest.mark.parametrize("name", ["keyserver", "host-2"])
def test_a_crash_between_the_trips_of_a_batch_changes_nothing(name):
    expected = TOWN.play()
    (training,) = [r for r in expected.reports.outcome.rounds if (r.round, r.name) == (2, "train")]
    for share in (0.2, 0.5, 0.8):
        at = training.start_s + share * training.duration_s
        played = TOWN.play(job={"inject_faults": crash(name, at=at)})
        assert played.meter.restarts == 1
        assert played.delivered == expected.delivered


def kill_when(monkeypatch, owner, method, victims):
    """A meddler that kills for good the terminals that `victims(me, argument)` first names."""
    original, killed, engines = getattr(owner, method), [], []

    async def spy(self, argument):
        if not killed:
            killed.extend(victims(self._member.party.me, argument))
            for terminal in killed:
                await engines[0].kill(f"host-{terminal + 1}")
            await asyncio.sleep(0)
        return await original(self, argument)

    async def inject_faults(engine):
        engines.append(engine)

    monkeypatch.setattr(owner, method, spy)
    return inject_faults, killed


def survivors(killed):
    return {f"u{terminal:02}" for terminal in range(10) if terminal not in killed}


@pytest.mark.wide
@pytest.mark.parametrize("walk", ["tour", "tree"])
@pytest.mark.parametrize("share", [0.0, 0.5, 0.8])
def test_three_in_ten_gone_for_good(walk, share):
    town = Town.of(users=10)
    last = town.play(walk=walk, job=ALL_APART).reports.outcome.rounds[-1]

    async def inject_faults(engine):
        await asyncio.sleep(share * last.start_s)
        for name in ("host-2", "host-5", "host-9"):
            await engine.kill(name)

    played = town.play(walk=walk, job=ALL_APART | {"inject_faults": inject_faults})
    assert set(played.delivered) == survivors([1, 4, 8])
    assert set(played.missing) == {"u01", "u04", "u08"}


def test_the_last_live_peer_passes_its_copy_on_when_the_holder_vanishes(seen, monkeypatch):
    inject_faults, killed = kill_when(
        monkeypatch, Tour, "_pass_on", lambda me, token: [me] * (len(token.added) == 5)
    )
    played = Town.of(users=10).play(epochs=1, job=ALL_APART | {"inject_faults": inject_faults})
    assert set(played.delivered) == survivors(killed)
    assert "tour 2" not in [timing.name for timing in played.reports.outcome.rounds]
    assert largest_error(seen, lambda epoch, me: set(range(10)) - set(killed)) < TOLERANCE


def test_a_friend_who_hands_back_a_false_token_is_set_aside_and_nobody_else(monkeypatch):
    honest, liars = Tour.visit, []

    async def visit(tour, request):
        if liars and liars != [tour._member.party.me]:
            return await honest(tour, request)
        liars[:] = [tour._member.party.me]
        return Backtrack(request.message)  # it has neither added itself nor stood aside

    monkeypatch.setattr(Tour, "visit", visit)
    played = TOWN.play(epochs=1)
    assert played.meter.set_aside == {"the sums that they handed back were invalid": set(liars)}


def test_a_tour_lost_with_its_first_terminal_is_started_again(seen, monkeypatch):
    inject_faults, killed = kill_when(monkeypatch, Tour, "_pass_on", lambda me, token: [me])
    played = Town.of(users=10).play(epochs=1, job=ALL_APART | {"inject_faults": inject_faults})
    assert "tour 2" in [timing.name for timing in played.reports.outcome.rounds]
    assert largest_error(seen, lambda epoch, me: set(range(10)) - set(killed)) < TOLERANCE


def test_a_tour_that_loses_its_start_middle_and_holder_still_sums_all_who_live(seen, monkeypatch):
    cohorts, admit = [], Register.admit_release

    def spy(register, request):
        seat = admit(register, request)
        cohorts.append(request.message.cohort)
        return seat

    monkeypatch.setattr(Register, "admit_release", spy)
    inject_faults, killed = kill_when(
        monkeypatch, Tour, "_pass_on", lambda me, t: t.added[::3] if len(t.added) == 7 else []
    )
    played = Town.of(users=10).play(epochs=1, job=ALL_APART | {"inject_faults": inject_faults})
    assert len(killed) == 3
    assert set(played.delivered) == survivors(killed)
    (cohort,) = cohorts
    assert {*cohort, *killed} == set(range(10))
    assert largest_error(seen, lambda epoch, me: cohort) < TOLERANCE


def test_a_fork_behind_a_lost_peer_does_not_replace_the_finished_tour(seen, monkeypatch):
    inject_faults, killed = kill_when(
        monkeypatch, Tour, "_pass_on", lambda me, t: t.added[2:3] if len(t.added) == 7 else []
    )
    played = Town.of(users=10).play(epochs=1, job=ALL_APART | {"inject_faults": inject_faults})
    assert set(played.delivered) == survivors(killed)
    assert largest_error(seen, lambda epoch, me: range(10)) < TOLERANCE


@pytest.mark.wide
def test_a_total_lost_with_its_closer_leaves_the_next_tour_whole(seen, monkeypatch):
    inject_faults, killed = kill_when(monkeypatch, Closing, "_finish", lambda me, epoch: [me])
    played = Town.of(users=10).play(job=ALL_APART | {"inject_faults": inject_faults})
    assert set(played.delivered) == survivors(killed)
    assert "learned alone in some epoch" in notes(played)
    seen.batches[2][killed[0]] = []
    left = set(range(10)) - set(killed)
    assert largest_error(seen, lambda epoch, me: [me] if epoch == 1 else left) < TOLERANCE


def test_a_total_goes_round_a_peer_lost_while_it_spreads(monkeypatch):
    inject_faults, killed = kill_when(
        monkeypatch, Closing, "spread", lambda me, request: request.message.route[:-1][:1]
    )
    played = Town.of(users=10).play(job=ALL_APART | {"inject_faults": inject_faults})
    assert set(played.delivered) == survivors(killed)
    assert len(killed) == 1
    assert not notes(played)


def test_a_terminal_that_missed_a_total_does_not_count_its_own_gradient_twice(seen, monkeypatch):
    fetch, models = Closing._fetch, {}

    async def lose_the_first(closing, epoch, route):
        if (
            epoch == 1
            and models.setdefault("behind", closing._member.party.me) == closing._member.party.me
        ):
            raise RunFailed("lost")
        return await fetch(closing, epoch, route)

    async def spy(member, model, in_columns):
        models[member.party.me] = model
        return await score_places(member, model, in_columns)

    score_places = role.score_places
    monkeypatch.setattr(Closing, "_fetch", lose_the_first)
    monkeypatch.setattr(role, "score_places", spy)
    played = Town.of(users=10).play(min_cohort=3, job={"limits": {"quorum": 0.3}})
    assert f"u{models.pop('behind'):02}" in notes(played)
    assert len({model.common for model in models.values()}) == 1
    assert [model.public for model in models.values()] == [{}] * 10


@pytest.mark.wide
def test_a_tour_does_not_wait_for_word_of_its_end_to_travel_back(monkeypatch):
    visit = Tour.visit

    async def slow_link(tour, request):
        await asyncio.sleep(1)
        back = await visit(tour, request)
        await asyncio.sleep(1)
        return back

    expected = Town.of(users=10).play()
    monkeypatch.setattr(Tour, "visit", slow_link)
    played = Town.of(users=10).play()
    tours = [r.duration_s for r in played.reports.outcome.rounds if r.name.startswith("tour")]
    assert tours == pytest.approx([9, 9], abs=0.5)
    assert played.delivered == expected.delivered


def test_a_terminal_that_misses_a_step_of_the_tree_takes_the_next(monkeypatch):
    hand = Tree.hand

    async def fail_once(tree, request):
        if (tree._member.party.me, request.message.step) == (0, 1):
            raise RunFailed("away")
        return await hand(tree, request)

    monkeypatch.setattr(Tree, "hand", fail_once)
    rounds = Town.of().play(walk="tree", epochs=1).reports.outcome.rounds
    assert [r.answered for r in rounds if r.name.startswith("hand")] == [6, 7, 7, 7]


def test_the_leaves_of_a_star_finish_without_its_centre(monkeypatch):
    inject_faults, _ = kill_when(
        monkeypatch, Tour, "_pass_on", lambda me, t: [0] * (len(t.added) == 4)
    )
    star = friends_of(10, [(0, leaf) for leaf in range(1, 10)])
    played = Town.of(users=10).play(
        job=ALL_APART | {"inject_faults": inject_faults, "friends": star}
    )
    assert set(played.delivered) == survivors([0])
    assert "learned alone" in notes(played)


def test_below_the_quorum_the_run_fails_and_names_the_lost(monkeypatch):
    inject_faults, _ = kill_when(monkeypatch, Tour, "_pass_on", lambda me, token: range(6))
    with pytest.raises(RunFailed, match=r"quorum.*u0"):
        Town.of(users=10).play(job=ALL_APART | {"inject_faults": inject_faults})
