"""What the key server and terminals turn down, asked by scripted roles inside a real run."""

import asyncio
import contextlib

import msgspec
import pytest

from tests.harness import crash, variant
from tests.protocols.builtin.cdmf.town import Town, friends_of, notes
from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.protocols.builtin.cdmf import messages as say
from veilmesh.protocols.builtin.cdmf.keyserver import keyserver
from veilmesh.protocols.builtin.cdmf.register import rules_digest
from veilmesh.protocols.builtin.cdmf.terminal.tour import Tour
from veilmesh.protocols.builtin.cdmf.terminal.tree import Tree
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import KEYSERVER, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.crypto.integers import from_bytes
from veilmesh.protocols.primitives.crypto.packing import SLOTS, Overflow

SCRIPTED = variant(CDMF, "script-cdmf", f"{__name__}:SCRIPTED", collector=f"{__name__}:collector")
MISLED = variant(CDMF, "misled-cdmf", f"{__name__}:MISLED", keyserver=f"{__name__}:misled")
STEP = Step(1, "scripted")
scripts = []


async def collector(party, settings, catalogue):
    await party.broadcast(Step(0, "enrol"), say.Enrol(), Done)
    await party.request(KEYSERVER, STEP, say.CloseEnrolment(), say.Roster)
    await party.broadcast(Step(1, "train"), say.Train(1), Done)
    try:
        await scripts.pop()(party)
    except pytest.fail.Exception as failure:
        raise AssertionError(str(failure)) from None


async def misled(party, settings, catalogue):
    await keyserver(party, msgspec.structs.replace(settings, min_cohort=2), catalogue)


def after_one_epoch(script, users=7, **settings):
    scripts.append(script)
    played = Town.of(users=users).play(SCRIPTED, **settings)
    assert not scripts
    return played


async def refused(why, party, to, message, expect=Done):
    with pytest.raises(Refused, match=why):
        await party.request(to, STEP, message, expect)


def zeros(member, count, seed=0):
    random = Random.from_seed(seed)
    return member.cipher.encode(member.cipher.encrypt(0, random) for _ in range(count))


def test_a_terminal_keeps_to_the_signed_settings_and_the_order_of_epochs():
    async def script(party):
        for why, message in [
            ("no epoch 0", say.Train(0)),
            ("no epoch 4", say.Train(4)),
            ("no step 1 of a tree", say.Hand(1, 1, [])),
            ("not sharing", say.StartTour(2, 1, [])),
            ("outside the group", say.StartTour(1, 1, [99])),
            ("malformed", say.StartTour(1, 99, [])),
            ("not sharing", say.Spread(2, [])),
            ("twice", say.Spread(1, [1, 0])),
            ("takes no WantFactors", say.WantFactors(1, [])),
        ]:
            await refused(why, party, 0, message)
        await party.request(0, STEP, say.Train(1), Done)
        await party.request(0, STEP, say.Train(2), Done)
        await refused("not sharing", party, 0, say.StartTour(1, 1, []))
        for _ in range(2):
            await party.request(0, STEP, say.Recommend(), Done)
        await refused("gone past epoch 3", party, 0, say.Train(3))
        await refused("takes no Open", party, KEYSERVER, say.Open("scores", b""))

    played = after_one_epoch(script, epochs=3)
    assert played.meter.work["examples"] == (7 + 1) * 16
    assert list(played.delivered) == ["u00"]


@pytest.mark.parametrize("walk", ["tour", "tree"])
def test_local_sharing_cannot_be_talked_into_a_walk(walk):
    async def script(party):
        await refused("no tour", party, 0, say.StartTour(1, 1, []))
        await refused("no step", party, 0, say.Hand(1, 1, []))

    after_one_epoch(script, sharing="local", walk=walk)


def test_a_collector_cannot_shrink_a_cohort_below_the_floor():
    async def script(party):
        for attempt, absent, closers in [(1, [4, 5, 6], 0), (2, [5, 6], 1)]:
            await party.request(0, STEP, say.StartTour(1, attempt, absent), Done)
            closed = await party.request(KEYSERVER, STEP, say.WhoClosed(1), say.Closers)
            assert len(closed.terminals) == closers

    after_one_epoch(script)


def test_pads_are_released_once_for_a_large_enough_cohort_even_after_a_restart(seen):
    def release(cohort, epoch=1):
        return say.ReleasePads(epoch, b"", list(cohort))

    async def script(_):
        first, second = seen.members[0].party, seen.members[1].party
        for why, message in [
            ("below the floor of 6", release(range(5))),  # the quorum of 12, above min-cohort
            ("distinct members", release([0] * 6)),
            ("distinct members", release(range(1, 8))),
            ("distinct members", release([*range(6), 99])),
            ("no epoch 3", release(range(6), 3)),
            ("did not close", say.Closed(1)),
            ("did not close", say.MaskedTotal(1, b"")),
            ("did not close", say.MaskedRows("group", b"")),
            (
                "another city|no such city",
                say.Join(1, rules_digest(first.run, seen.members[0].settings)),
            ),
        ]:
            await refused(why, first, KEYSERVER, message)
        pads = await first.request(KEYSERVER, STEP, release(range(6)), say.Ciphertexts)
        await asyncio.sleep(10)
        assert await first.request(KEYSERVER, STEP, release(range(6)), say.Ciphertexts) == pads
        await refused("have been released", first, KEYSERVER, release(range(7)))
        await refused("have been released", second, KEYSERVER, release(range(6)))

    played = after_one_epoch(script, users=12, job={"inject_faults": crash("keyserver", at=5)})
    assert played.meter.restarts == 1


def test_nobody_joins_a_key_server_that_was_given_a_weaker_plan():
    with pytest.raises(RunFailed, match="other settings than the key server's"):
        Town.of(users=7).play(MISLED)


def test_openings_have_a_quota_that_survives_a_restart(seen):
    async def script(_):
        member = seen.members[0]
        party, one = member.party, say.Open("user vector", zeros(member, 1))
        await refused("quota is 1 ", party, KEYSERVER, say.Open("user vector", zeros(member, 2)))
        await refused("quota is 6 ", party, KEYSERVER, say.Open("scores", zeros(member, 7)))
        await refused("quota is 30 ", party, KEYSERVER, say.MaskedRows("own", zeros(member, 31)))
        await refused("cut short", party, KEYSERVER, say.Open("scores", b"\x01"))
        opened = await party.request(KEYSERVER, STEP, one, say.Opened)
        await asyncio.sleep(10)
        assert await party.request(KEYSERVER, STEP, one, say.Opened) == opened
        other = say.Open("user vector", zeros(member, 1, seed=1))
        await refused("already had its one", party, KEYSERVER, other)
        outside = member.cipher.encode([member.cipher.modulus**2 - 1])
        await refused("not valid", party, KEYSERVER, say.Open("scores", outside))

    assert (
        after_one_epoch(script, job={"inject_faults": crash("keyserver", at=5)}).meter.restarts == 1
    )


def test_trips_are_checked_and_a_ticket_serves_only_its_own_batch(seen):
    async def script(_):
        member, other = seen.members[0], seen.members[1].party
        party, batch, one = member.party, zeros(member, 7), zeros(member, 1)
        first = await party.request(KEYSERVER, STEP, say.MaskedBatch(2, 0, batch), say.Multiplied)
        for why, asker, message in [
            ("other values", party, say.MaskedBatch(2, 0, zeros(member, 7, seed=1))),
            ("quota", party, say.MaskedBatch(2, 5, batch)),
            ("no epoch 3", party, say.MaskedBatch(3, 0, batch)),
            ("gone past", party, say.MaskedBatch(1, 0, batch)),
            ("expected 7", party, say.MaskedBatch(2, 1, one)),
            ("not valid", party, say.MaskedBatch(2, 2, bytes(len(batch)))),
            ("rate", party, say.MaskedErrors(2, 0, float("nan"), first.ticket, one)),
            ("ticket", party, say.MaskedErrors(2, 1, 0.1, first.ticket, one)),
            ("ticket", other, say.MaskedErrors(2, 0, 0.1, first.ticket, one)),
            ("ticket", party, say.MaskedProducts(2, 0, first.ticket, zeros(member, 6))),
        ]:
            await refused(why, asker, KEYSERVER, message)

    after_one_epoch(script)


def test_a_terminal_turns_down_bad_tokens_and_strangers(seen):
    async def script(_):
        friend, stranger = seen.members[1], seen.members[3]
        good = zeros(friend, 15)
        for why, member, token in [
            ("only friends", stranger, say.Token(1, 1, b"", [3], [], good)),
            ("twice", friend, say.Token(1, 1, b"", [1, 0], [], good)),
            ("not sharing", friend, say.Token(2, 1, b"", [1], [], good)),
            ("expected 15", friend, say.Token(1, 1, b"", [1], [], good[:-1])),
            ("not valid", friend, say.Token(1, 2, b"", [1], [], bytes(len(good)))),
        ]:
            await refused(why, member.party, 0, token)
        elsewhere = say.Token(1, 3, b"other vectors", [1], [], good)
        back = await friend.party.request(0, STEP, elsewhere, say.Backtrack)
        assert (back.token.added, back.token.skipped, back.token.total) == ([1], [0], good)

    after_one_epoch(script, job={"friends": friends_of(7, [(a, a + 1) for a in range(6)])})


def test_a_partial_sum_opens_to_noise(seen):
    async def script(_):
        member = seen.members[1]
        token = say.Token(1, 1, b"", [1], [], zeros(member, 15))
        total = (await member.party.request(0, STEP, token, say.Backtrack)).token.total
        request = say.Open("scores", total[: 6 * member.cipher.width])
        opened = await member.party.request(KEYSERVER, STEP, request, say.Opened)
        for start in range(0, 6 * 64, 64):
            plaintext = from_bytes(opened.plaintexts[start : start + 64])
            with pytest.raises(Overflow):
                SLOTS.unpack_signed(plaintext, 6, member.cipher.modulus)

    after_one_epoch(script, job={"friends": friends_of(7, [(a, a + 1) for a in range(6)])})


@pytest.mark.parametrize(
    ("epoch", "factors", "cancels"), [(1, b"", True), (2, b"", False), (1, b"others", False)]
)
def test_pads_cancel_only_for_the_epoch_and_vectors_that_they_were_made_on(
    seen, epoch, factors, cancels
):
    async def script(_):
        member = seen.members[0]
        cipher, closer = member.cipher, member.party
        release = say.ReleasePads(epoch, factors, [0, 1, 2, 3, 4])
        total = cipher.load(
            (await closer.request(KEYSERVER, STEP, release, say.Ciphertexts)).ciphertexts
        )[0]
        for terminal in release.cohort:
            contribution = await Tour(seen.members[terminal], None).prepare(1)
            total = cipher.add(total, cipher.load(contribution)[0])
        request = say.Open("scores", cipher.encode([total]))
        opened = await closer.request(KEYSERVER, STEP, request, say.Opened)
        with contextlib.nullcontext() if cancels else pytest.raises(Overflow):
            SLOTS.unpack_signed(from_bytes(opened.plaintexts), 6, cipher.modulus)

    after_one_epoch(script)


def test_a_long_request_does_not_hold_up_another_terminal(seen, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)

    async def script(_):
        greedy, modest, loop = seen.members[0], seen.members[1], asyncio.get_running_loop()

        async def seconds(member, message, expect, *, after):
            await asyncio.sleep(after)
            began = loop.time()
            await member.party.request(KEYSERVER, STEP, message, expect)
            return loop.time() - began

        long, short = await asyncio.gather(
            seconds(
                greedy, say.MaskedRows("own", zeros(greedy, 1) * 6000), say.Ciphertexts, after=0
            ),
            seconds(modest, say.Open("user vector", zeros(modest, 1)), say.Opened, after=0.02),
        )
        assert long > 0.04
        assert short < long / 5

    scripts.append(script)
    Town.of(users=2, places=6000).play(SCRIPTED, sharing="local")
    assert not scripts


def test_a_wait_for_a_failed_tour_ends_with_the_next_wait(seen):
    async def script(_):
        party = seen.members[0].party
        first = asyncio.ensure_future(refused("not closed", party, KEYSERVER, say.AwaitClosed(1)))
        await asyncio.sleep(1)
        assert not first.done()
        second = asyncio.ensure_future(party.request(KEYSERVER, STEP, say.AwaitClosed(2), Done))
        await asyncio.wait_for(first, 1)
        second.cancel()

    after_one_epoch(script)


def test_asking_again_with_other_absences_makes_no_second_carrier(monkeypatch):
    take, carriers = Tree.take, {}

    def spy(tree, request):
        for parcel in request.message.parcels:
            if parcel.carry:
                carriers.setdefault(parcel.tag, set()).add(tree._member.party.me)
        return take(tree, request)

    async def script(party):
        for absent in ([], [1, 2, 3], [4, 5, 6]):
            await party.request(0, STEP, say.Hand(1, 1, absent), say.Handed)

    monkeypatch.setattr(Tree, "take", spy)
    after_one_epoch(script, walk="tree")
    assert [len(chosen) for chosen in carriers.values()] == [1, 1, 1]


def test_a_terminal_turns_down_bad_parcels(seen):
    async def script(_):
        member = seen.members[1]

        def parcels(places, gradients, step=1, count=1):
            return say.Parcels(1, step, [say.Parcel(bytes(16), True, places, gradients)] * count)

        for why, message in [
            ("outside the city", parcels([30], zeros(member, 1))),
            ("too large", parcels([0] * 7, zeros(member, 7))),
            ("expected 2", parcels([0, 1], zeros(member, 1))),
            ("not valid", parcels([0], member.cipher.encode([member.cipher.modulus]))),
            ("no step 5", parcels([0], zeros(member, 1), step=5)),
            ("more parcels", parcels([], b"", count=36)),
        ]:
            await refused(why, member.party, 0, message)

    after_one_epoch(script, walk="tree")


def test_no_ciphertext_on_a_tree_can_be_linked_to_the_hop_before(monkeypatch):
    take, hops = Tree.take, {}

    def spy(tree, request):
        cipher = tree._member.cipher
        for parcel in request.message.parcels:
            hop = request.message.epoch, request.message.step, parcel.tag
            hops[hop] = [c % cipher.modulus for c in cipher.load(parcel.gradients)]
        return take(tree, request)

    monkeypatch.setattr(Tree, "take", spy)
    Town.of().play(walk="tree")
    residues = [residue for hop in hops.values() for residue in hop]
    assert len(set(residues)) == len(residues) == 2 * 4 * 7 * 16


def poison_tour(monkeypatch, spoil):
    prepare = Tour.prepare

    async def poisoned(tour, epoch):
        member, honest = tour._member, await prepare(tour, epoch)
        first, *rest = member.cipher.load(honest)
        if member.party.me == 0:
            return member.cipher.encode([spoil(member.cipher, first), *rest])
        return honest

    monkeypatch.setattr(Tour, "prepare", poisoned)


@pytest.mark.wide
@pytest.mark.parametrize("size", [2**45, 2**79, 3**300])
def test_a_poison_that_overflows_is_reported_and_spoils_only_its_city(monkeypatch, size):
    poison_tour(monkeypatch, lambda cipher, c: cipher.shift(c, SLOTS.pack([size] * 3)))
    played = Town.of(users=15, places=45, cities=3).play()
    assert set(played.delivered) == {f"u{user:02}" for user in range(15) if user % 3}
    assert "overflowed" in notes(played)
    with pytest.raises(RunFailed, match="overflowed"):
        Town.of().play()


def test_a_total_outside_the_subgroup_is_never_opened_and_everyone_learns_alone(monkeypatch):
    poison_tour(monkeypatch, lambda cipher, c: cipher.modulus**2 - c)
    played = Town.of().play()
    assert len(played.delivered) == 7
    assert "learned alone in some epoch" in notes(played)
