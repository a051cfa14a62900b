"""Each organisation against one that breaks the rules, and against the collector."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

from tests.protocols.builtin.mpa_frf.firms import job_for, make_files
from veilmesh.protocols.builtin.mpa_frf import messages, remote, roles
from veilmesh.protocols.builtin.mpa_frf.forest.histograms import Packing
from veilmesh.protocols.builtin.mpa_frf.messages import (
    A,
    Advance,
    B,
    HistogramQuery,
    SplitQuery,
    pack_flags,
    pack_nodes,
)
from veilmesh.protocols.builtin.mpa_frf.partner import PassiveParty
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import Step, on
from veilmesh.protocols.core.records import Done
from veilmesh.sim.engines.launcher import launch

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return job_for(make_files(tmp_path_factory.mktemp("firms"), 60))


def as_a(job, monkeypatch, script):
    """Play `script` in A's place. It gets `ask`, which returns an answer or a refusal's text."""
    finished = []

    async def holder(party, settings, catalogue, rows):
        async def ask(message, expect):
            try:
                return await party.request(B, Step(0, "question"), message, expect)
            except Refused as error:
                return str(error)

        await script(party, sorted(set(rows["user"])), ask)
        finished.append(True)
        await party.serve(on(Advance, "collector", lambda _: Done()))

    monkeypatch.setattr(roles, "holder", holder)
    launch(replace(job, delivered=None))
    assert finished


async def labels_for(party, settings, shared, count=20):
    key, random = await remote.own_key(party, settings), party.random("labels")
    return messages.Labels(
        key.key.n.to_bytes(32, "big"),
        key.key.h.to_bytes(64, "big"),
        pack_flags(np.arange(shared) < count),
        key.encode(key.encrypt(1, random) for _ in range(count)),
    )


def nodes(*sizes, of=20):
    return pack_nodes(np.repeat([*range(len(sizes)), -1], [*sizes, of - sum(sizes)]))


def test_b_answers_each_question_once_and_within_its_limits(job, monkeypatch):
    async def script(party, ids, ask):
        async def histograms(*fields):
            return await ask(HistogramQuery(*fields), messages.Histograms)

        async def sides(tree, level, sizes, cuts):
            return await ask(
                SplitQuery(tree, level, nodes(*sizes, of=shared), cuts), messages.Sides
            )

        assert "labels come first" in await histograms(0, 0, b"")
        shared = len(await remote.intersect(party, ids))
        assert "another intersection" in await ask(messages.Offer(b""), messages.CounterOffer)
        assert "another list of matches" in await ask(messages.Matches(b"", b""), Done)
        assert "takes no StaticQuery" in await ask(messages.StaticQuery(), messages.StaticGroups)
        labels = await labels_for(party, job.settings, shared)
        assert await ask(labels, messages.Width) == messages.Width(5)
        assert "another set of labels" in await ask(changed(labels, h=b"2"), messages.Width)

        first = await histograms(0, 0, nodes(10))
        assert isinstance(first, messages.Histograms)
        assert await histograms(0, 0, nodes(10)) == first
        assert "another histogram query" in await histograms(0, 0, nodes(11))
        assert "no such tree or level" in await histograms(3, 0, nodes(10))
        assert "no such tree or level" in await histograms(0, 4, nodes(10))
        assert "from -1 to 0" in await histograms(0, 1, nodes(10, 10))
        assert "one number" in await histograms(1, 0, nodes(10, of=21))
        assert "fewer than 5" in await histograms(0, 2, nodes(10, 4))
        assert "fewer than 5" in await histograms(0, 3, nodes(5, 0, 5))
        assert "fewer than 5" in await histograms(2, 0, nodes())

        assert isinstance(await sides(0, 0, [10], [(4, 7)]), messages.Sides)
        assert "another split query" in await sides(0, 0, [10], [(4, 6)])
        assert "number of nodes" in await sides(1, 0, [10, 10], [(0, 0), (0, 0)])
        assert "there is not" in await sides(0, 1, [10], [(5, 0)])
        assert "there is not" in await sides(0, 2, [10], [(0, 8)])
        assert "fewer than 10 labelled" in await sides(0, 3, [11, 30], [(0, 0), (0, 0)])

    as_a(job, monkeypatch, script)


@pytest.mark.parametrize(
    ("count", "spoil", "cause"),
    [
        (9, lambda it: it, "it takes 10 to"),
        (20, lambda it: changed(it, n=it.n[1:]), "not as long"),
        (20, lambda it: changed(it, h=b"\x01"), "cannot re-randomise"),
        (20, lambda it: changed(it, h=it.n), "cannot re-randomise"),
        (20, lambda it: changed(it, ciphertexts=bytes(64) + it.ciphertexts[64:]), "not valid"),
        (20, lambda it: changed(it, ciphertexts=it.ciphertexts[64:]), "expected 20"),
    ],
)
def test_b_checks_the_key_and_the_labels(job, monkeypatch, count, spoil, cause):
    async def script(party, ids, ask):
        shared = len(await remote.intersect(party, ids))
        labels = await labels_for(party, job.settings, shared, count)
        assert cause in await ask(spoil(labels), messages.Width)

    as_a(job, monkeypatch, script)


def spoiling(spoil):
    def patched(honest):
        return lambda packing, cipher, *rest: spoil(cipher, honest(packing, cipher, *rest))

    return Packing, "add_up", patched


def other_sides(honest):
    return lambda *given: messages.Sides(bytes(255 - byte for byte in honest(*given).left))


@pytest.mark.parametrize(
    ("lie", "cause"),
    [
        (spoiling(lambda cipher, sums: sums[1:]), "expected .* ciphertexts"),
        (spoiling(lambda cipher, sums: [0, *sums[1:]]), "not valid"),
        (spoiling(lambda cipher, sums: [cipher.modulus**2 - 1, *sums[1:]]), "not valid"),
        (spoiling(lambda cipher, sums: [cipher.shift(it, 1) for it in sums]), "does not add up"),
        (spoiling(lambda cipher, sums: [cipher.embed(-1) for _ in sums]), "more than counts"),
        ((PassiveParty, "sides", other_sides), "disagrees with its histogram"),
        ((PassiveParty, "sides", lambda _: lambda *_: messages.Sides(b"")), "wrong length"),
        ((PassiveParty, "take_labels", lambda _: lambda *_: messages.Width(17)), "more than 16"),
    ],
)
def test_a_stops_when_b_lies(job, monkeypatch, lie, cause):
    owner, name, patched = lie
    monkeypatch.setattr(owner, name, patched(getattr(owner, name)))
    with pytest.raises(RunFailed, match=f"refused: A .*{cause}"):
        launch(job)


def test_the_collector_cannot_skip_a_stage_or_have_a_failed_one_tried_again(job, monkeypatch):
    refusals, tries = [], []

    async def collector(party, settings, catalogue):
        for number, stage in enumerate([2, 99, 0, 0, 1, 1]):
            try:
                await party.request(A, Step(number, "stage"), Advance(stage), Done)
            except Refused as error:
                refusals.append(str(error).rpartition(": ")[2])

    def refusing(passive, request):
        tries.append(request)
        raise Refused("no")

    monkeypatch.setattr(roles, "collector", collector)
    monkeypatch.setattr(PassiveParty, "take_labels", refusing)
    launch(job)
    assert refusals == ["that stage is not the next"] * 2 + ["no"] * 2
    assert len(tries) == 1
