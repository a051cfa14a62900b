"""A terminal has ciphertexts that it received opened in place of its scores."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from veilmesh.protocols.builtin.cdmf import messages
from veilmesh.protocols.builtin.cdmf.maths.layout import SCORE_SLOTS, Layout, chunks, public_rate
from veilmesh.protocols.builtin.cdmf.terminal.member import cipher_of
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import KEYSERVER, Party, Request, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext
from veilmesh.protocols.primitives.crypto.integers import byte_length, split
from veilmesh.sim.adversaries.base import Adversary, AdversaryContext, Honest
from veilmesh.sim.adversaries.injection import Injection
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious import hub
from veilmesh.sim.attacks.curious.tally import Tally, at_chance, known_leak
from veilmesh.sim.attacks.curious.unprotected import without_pads
from veilmesh.sim.attacks.curious.watching import chance_for, terminals_of, watch
from veilmesh.sim.cluster.folders import deal
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.transcripts import View

_NAME = "oracle"
_VICTIM = 1
_PROBE_BITS = 14  # a sum of gradients times a probe still fits the slot of a score
_SAME_DIRECTION = 5e-4  # rounding moves the ratio of two probes' readings by less


class Opener(Adversary):
    """Honest until it is time to score. Then it spends its quota on the ciphertexts that it kept.

    The key server turns them into columns as if it were this terminal's own vectors, and opens
    their products with a probe as if they were scores.
    """

    def __init__(self, context: AdversaryContext, party: Party) -> None:
        super().__init__(context, party)
        self._kept = context.options["kept"]
        self._rows: list[Ciphertext] = []

    def _terms(self) -> tuple[Cipher, Layout]:
        terms = self.party.restore("terms", messages.Terms)
        assert terms is not None
        return cipher_of(self.settings, terms), Layout(self.settings, terms.city_size)

    async def request(self, to: int, step: Step, message: Message, expect: Any, **how: Any) -> Any:
        answer, kept = await self.party.request(to, step, message, expect, **how), self._kept
        if kept == "partial sum" and isinstance(message, messages.Token) and answer.token:
            self._rows = self._rows or hub.added_between(self._terms()[0], message, answer.token)
        if kept == "total" and isinstance(answer, messages.Factors) and step.round == 1:
            self._rows = self._terms()[0].load(answer.ciphertexts)
        return answer

    async def answer(self, request: Request[Any], honest: Honest) -> Message:
        message = request.message
        if isinstance(message, messages.Recommend):
            return await self._open()
        if isinstance(message, messages.Parcels) and message.step == message.epoch == 1:
            for parcel in message.parcels if request.sender == _VICTIM else ():
                self._rows += self._terms()[0].load(parcel.gradients)
        return await honest(request)

    async def _open(self) -> Done:
        (cipher, layout), ask = self._terms(), self.party.request
        epoch, random = self.settings.epochs, Random.from_seed(0, "probes")  # alike in every run
        columns = self._rows
        if self._kept != "total" or epoch > 1:  # the last epoch's total comes as columns
            rows = messages.MaskedRows("own", cipher.encode(self._rows))
            answer = await ask(KEYSERVER, Step(epoch, "own columns"), rows, messages.Ciphertexts)
            columns = cipher.load(answer.ciphertexts)
        # A tour's quota is two scores for each place.
        probes = [
            [1 + random.bits(_PROBE_BITS) for _ in range(layout.factors)]
            for _ in range(2 if self._kept == "total" else 1)
        ]
        runs = chunks(columns, layout.factors)
        scores = cipher.encode(cipher.dot(run, probe) for probe in probes for run in runs)
        step = Step(epoch, "open scores")
        await ask(KEYSERVER, step, messages.Open("scores", scores), messages.Opened)
        return Done()


def attack(context: AttackContext) -> Iterator[Finding]:
    return findings(context, context.checkins(10, 200, visits=12))


def findings(context: AttackContext, data: Dataset) -> Iterator[Finding]:
    tree = hub.around_hub(context, data, walk="tree", epochs=1)
    yield known_leak(_NAME, "cdmf --walk tree", "a friend's visits", read_parcels(context, tree))

    tour = hub.around_hub(context, data, epochs=1)
    with without_pads():
        unpadded = read_partial_sum(context, tour)
    padded = read_partial_sum(context, tour)
    yield at_chance(_NAME, "cdmf, a partial sum", "a friend's visits", padded, "no pads", unpadded)

    job = hub.around_hub(context, data)
    total = _opened(context, job, "total")
    linked, share = link_visits(total, hub.visits_in(job))
    what = "pairs of places rightly put down to one visitor"
    yield known_leak(_NAME, "cdmf, a total", what, linked, f"; they cover {share:.0%} of visits")
    named = compare_totals(context, job, total)
    yield known_leak(_NAME, "cdmf, two totals", "the visits of a user who left", named)
    yield from one_exact_release(context, tour)


def one_exact_release(context: AttackContext, job: Job) -> Iterator[Finding]:
    """Each user has a host of their own, which keeps its store from the first run to the second.

    The attacker's host keeps no rule.
    """
    hosts = list(deal(job.users, len(job.users)))

    def compared(ruled: Sequence[str]) -> Tally | None:
        stores = Path(tempfile.mkdtemp(dir=context.folder))
        policies = {host: {"one_exact_release": True} for host in ruled}
        both = replace(job, hosts=len(hosts), policies=policies, stores=stores)
        before = _opened(context, both, "total")
        try:
            return compare_totals(context, both, before)
        except RunFailed as error:
            if "an earlier run made it" not in str(error):
                raise
            return None

    target, what = "cdmf --epochs 1, two totals", "the visits of a user who left"
    guarded, unguarded, alone = compared(hosts[1:]), compared([]), compared(hosts[-1:])
    assert unguarded
    assert alone
    yield Finding(
        name=_NAME,
        target=f"{target}, every other peer --one-exact-release",
        expected="the second run is refused",
        observed=f"{what}: {guarded}" if guarded else "refused; no second total was made",
        holds=guarded is None,
        control=Control(
            against="no such policy", observed=str(unguarded), succeeded=unguarded.beats_chance
        ),
    )
    yield known_leak(_NAME, f"{target}, only the victim's peer --one-exact-release", what, alone)


def _opened(context: AttackContext, job: Job, kept: str) -> View:
    opener = Injection(
        name=_NAME, location=f"{__name__}:Opener", terminals=(hub.HUB,), options={"kept": kept}
    )
    return watch(context, replace(job, adversaries=[opener]), hub.HUB)


def readings(view: View, rows: int, *, signed: bool = False) -> Floats:
    """For each probe, its product with each row that was kept."""
    (cipher, layout), ((_, opened),) = hub.terms_in(view), view.received(messages.Opened)
    plaintexts = split(opened.plaintexts, byte_length(view.settings.modulus_bits))
    each, unpack = layout.scores_each, SCORE_SLOTS.unpack
    if signed:
        unpack = partial(SCORE_SLOTS.unpack_signed, modulus=cipher.modulus)
    slots = np.array([unpack(plaintext, each) for plaintext in plaintexts], float)
    return slots.reshape(-1, -(-rows // each) * each)[:, :rows]


def read_parcels(context: AttackContext, job: Job) -> Tally:
    view = _opened(context, job, "parcels")
    parcels = [parcel for _, friend, parcel in hub.own_parcels(view) if friend == _VICTIM]
    places = [place for parcel in parcels for place in parcel.places]
    visited = hub.visits_in(job)[_VICTIM]
    truth = {at for at, place in enumerate(places) if place in visited}
    # Among the places that the labels name, so that the labels earn it nothing.
    return Tally.of_rankings([(readings(view, len(places))[0], truth)], chance_for(context, _NAME))


def read_partial_sum(context: AttackContext, job: Job) -> Tally:
    view = _opened(context, job, "partial sum")
    _, friend, added = next(hub.contributions(view))
    truth = hub.entries_visited(job)[friend]
    return Tally.of_rankings([(readings(view, len(added))[0], truth)], chance_for(context, _NAME))


def link_visits(view: View, visits: Sequence[set[int]]) -> tuple[Tally, float]:
    """A place with one visitor points along that visitor's vector, whatever its length.

    Also returns the share of the other users' visits that are in a rightly linked pair.
    """
    first, second = readings(view, len(view.catalogue.items))
    places = [place for place in np.flatnonzero(first).tolist() if place not in visits[hub.HUB]]
    pairs = list(combinations(places, 2))
    slope = np.log(np.maximum(second, 1) / np.maximum(first, 1))
    claimed = [(a, b) for a, b in pairs if abs(slope[a] - slope[b]) < _SAME_DIRECTION]

    def visitors(pair: tuple[int, int]) -> list[int]:
        return [user for user, visited in enumerate(visits) if visited.issuperset(pair)]

    right = sum(bool(visitors(pair)) for pair in claimed)
    chance = sum(bool(visitors(pair)) for pair in pairs) / max(len(pairs), 1)
    covered = {(user, place) for pair in claimed for user in visitors(pair) for place in pair}
    others = sum(map(len, visits)) - len(visits[hub.HUB])
    return Tally(right, len(claimed), chance), len(covered) / others


def compare_totals(context: AttackContext, job: Job, before: View) -> Tally:
    """A second run, with fresh randomness, which the last user of the roster has left."""
    *stayers, leaver = terminals_of(job)
    rows = [row for row, user in enumerate(job.table.columns["user"]) if user != leaver]
    assert job.friends is not None
    friends = [job.friends[hub.HUB][:-1], *job.friends[1:-1]]
    later = replace(
        job, users=stayers, table=job.table.take(rows), friends=friends, seed=context.seed + 1
    )
    sums = [  # rounding can leave an unvisited place of the last total just below 0
        readings(view, len(view.catalogue.items), signed=True)[0]
        / public_rate(view.settings, len(view.users))
        for view in (before, _opened(context, later, "total"))
    ]
    lost = sums[0] - sums[1]
    return Tally.of_rankings([(lost, hub.visits_in(job)[-1])], chance_for(context, _NAME))
