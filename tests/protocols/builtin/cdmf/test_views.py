"""What the key server and an honest user see in a whole run, and how workers are shared."""

import asyncio
import math
from itertools import combinations
from types import SimpleNamespace

import pytest

from tests.protocols.builtin.cdmf.town import Town
from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.protocols.builtin.cdmf.maths.layout import SCORE_SLOTS
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.builtin.cdmf.turns import WIDTH, Turns
from veilmesh.protocols.primitives.crypto.packing import SLOTS, Overflow
from veilmesh.protocols.primitives.crypto.paillier import Paillier, PaillierHolder
from veilmesh.sim.engines.virtual_loop import VirtualLoop


@pytest.mark.parametrize("walk", ["tour", "tree"])
def test_all_that_the_key_server_decrypts_is_masked_and_rerandomised(monkeypatch, walk):
    residues, plaintexts, moduli, decrypt = [], [], set(), PaillierHolder.decrypt
    made, unmasked, refresh = set(), [], Paillier.refresh_each

    def decrypting(holder, ciphertexts):
        moduli.add(holder.modulus)
        residues.extend(ciphertext % holder.modulus for ciphertext in ciphertexts)
        plaintexts.extend(opened := decrypt(holder, ciphertexts))
        return opened

    def refreshing(cipher, ciphertexts, plaintexts, random):
        unmasked.extend(ciphertext % cipher.modulus for ciphertext in ciphertexts)
        refreshed = refresh(cipher, ciphertexts, plaintexts, random)
        made.update(ciphertext % cipher.modulus for ciphertext in refreshed)
        return refreshed

    monkeypatch.setattr(PaillierHolder, "decrypt", decrypting)
    monkeypatch.setattr(Paillier, "refresh_each", refreshing)
    Town.of(users=5, places=80, visits=5).play(walk=walk, epochs=3)
    (modulus,) = moduli
    assert len(set(residues)) == len(residues) > 500
    assert made.issuperset(residues)
    assert {1, *unmasked}.isdisjoint(residues)
    # Values are under 2^37, so two slots under one mask would share their upper bits.
    upper = [slot >> 38 for packed in plaintexts for slot in SLOTS.unpack(packed, 3)]
    assert len(set(upper)) == len(upper)
    for plaintext in plaintexts:
        for slots in (SLOTS, SCORE_SLOTS):
            with pytest.raises(Overflow):
                slots.unpack_signed(plaintext, slots.capacity(512), modulus)


def test_an_honest_users_scores_link_one_visitors_places_as_declared(seen):
    town = Town.of(users=10, places=400, visits=6)
    town.play(plaintext=True, insecure_key_bits=None, factors=10)
    visited = [set(places) for places in town.visits.values()]
    linked = [
        any({one, other} <= places for places in visited)
        for scores in seen.scores.values()
        for one, other in combinations([place for place in scores if scores[place] > 0.01], 2)
        if math.isclose(scores[one], scores[other], rel_tol=1e-3)
    ]
    assert len(linked) > 50
    assert sum(linked) > 0.7 * len(linked)  # by chance, about a tenth
    (honest,) = [leak for leak in CDMF.privacy(CdmfSettings()).leaks if "An honest user" in leak]
    assert "link the places of one unnamed visitor" in honest


def finishing_times(workers, demands):
    """`demands` is each terminal's start and its number of one-second pieces."""

    async def run():
        loop, pool = asyncio.get_running_loop(), asyncio.Semaphore(workers)

        async def offload(work, cost):
            async with pool:
                await asyncio.sleep(cost)

        turns = Turns(SimpleNamespace(offload=offload))

        async def ask(terminal, start, pieces):
            await asyncio.sleep(start)
            await asyncio.gather(*(turns.offload(terminal, list, 1) for _ in range(pieces)))
            return loop.time() - began

        began = loop.time()
        return await asyncio.gather(*(ask(who, *demand) for who, demand in enumerate(demands)))

    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(run())


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_one_terminal_alone_keeps_every_worker_busy(workers):
    assert finishing_times(workers, [(0, 80)]) == pytest.approx([80 / workers])


def test_terminals_get_equal_shares_however_much_each_has_queued():
    greedy, modest, late = finishing_times(2, [(0, 400), (0, 40), (100.5, 1)])
    assert greedy == pytest.approx(441 / 2, abs=1)
    assert modest <= 40 + WIDTH / 2
    assert late <= 100.5 + WIDTH / 2 + 2
