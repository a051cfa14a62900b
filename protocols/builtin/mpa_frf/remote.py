"""Organisation A's questions to B, and its checks of the answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.builtin.mpa_frf import messages
from veilmesh.protocols.builtin.mpa_frf.costs import MARGIN, POINT_S, Costs
from veilmesh.protocols.builtin.mpa_frf.forest.features import MOST_FEATURES_A_TREE
from veilmesh.protocols.builtin.mpa_frf.forest.histograms import Packing
from veilmesh.protocols.builtin.mpa_frf.forest.tree import Cut
from veilmesh.protocols.builtin.mpa_frf.messages import (
    TREES_AT_ONCE,
    B,
    pack_flags,
    pack_nodes,
    unpack_flags,
    unpack_nodes,
)
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices, Mask
from veilmesh.protocols.core.codec import digest, encode
from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.party import Party, Request, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.crypto.cipher import KeyHolder, NoCipher
from veilmesh.protocols.primitives.crypto.integers import join
from veilmesh.protocols.primitives.crypto.intersection import (
    MOST_IDS,
    POINT_BYTES,
    Blinder,
    proof_of,
)
from veilmesh.protocols.primitives.crypto.keys import generate_key
from veilmesh.protocols.primitives.crypto.paillier import Paillier, PaillierHolder


async def intersect(party: Party, ids: Sequence[str]) -> list[str]:
    """The ids that B has too, sorted. B learns them as well."""
    if len(ids) > MOST_IDS:
        raise Refused(f"it has more than {MOST_IDS:,} users")
    blinder = Blinder(ids, party.random("intersection"))
    offer = messages.Offer(await party.offload(blinder.offer, 2 * POINT_S * len(ids)))
    allow = POINT_S * (MARGIN * len(ids) + 3 * MOST_IDS)  # B's size is not yet known
    answer = await party.request(B, Step(0, "offer"), offer, messages.CounterOffer, allow=allow)
    theirs = len(answer.points) // POINT_BYTES
    matched = await party.offload(
        lambda: blinder.match(answer.countersigned, answer.points), POINT_S * theirs
    )
    flags = pack_flags(np.isin(np.arange(theirs), [*matched]))
    matches = messages.Matches(flags, proof_of([*matched.values()]))
    await party.request(B, Step(0, "matches"), matches, Done)
    return sorted(matched.values())


async def ask_static_groups(party: Party, settings: MpaFrfSettings, shared: int) -> Indices:
    step, allow = Step(0, "static groups"), MARGIN * POINT_S * shared
    answer = await party.request(
        B, step, messages.StaticQuery(), messages.StaticGroups, allow=allow
    )
    return unpack_nodes(answer.groups, shared, settings.groups)


async def ask_cells(party: Party, settings: MpaFrfSettings, shared: int) -> Indices:
    step, allow = Step(0, "cells"), MARGIN * POINT_S * shared
    answer = await party.request(B, step, messages.CellsQuery(), messages.NoisyCells, allow=allow)
    cells = unpack_nodes(answer.cells, shared, settings.buckets)
    if (cells < 0).any():
        raise Invalid("the partner gave a shared user no cell")
    return cells


async def own_key(party: Party, settings: MpaFrfSettings) -> KeyHolder:
    """It is never stored or sent. A restarted role draws the same one."""
    bits, random = settings.modulus_bits, party.random("key")
    if settings.plaintext:
        return NoCipher(bits)
    return await party.offload(
        lambda: PaillierHolder(generate_key(settings.key, bits, random)),
        Costs(settings).key_generation,
    )


@dataclass(frozen=True)
class Channel:
    """The vertical forest's link to B."""

    party: Party
    settings: MpaFrfSettings
    key: KeyHolder
    labelled: Mask  # of shared users

    @property
    def packing(self) -> Packing:
        return Packing.of(self.settings, int(self.labelled.sum()))

    async def send_labels(self, groups: Indices) -> int:
        """Returns how many of B's features each tree gets."""
        key, random, costs = self.key, self.party.random("labels"), Costs(self.settings)
        labels = list(map(self.packing.label, groups[self.labelled]))
        ciphertexts = await self.party.offload(
            lambda: key.encrypt_encoded(labels, random),
            costs.encrypting(len(labels)),
        )
        n = h = b""
        if isinstance(key, Paillier):
            n, h = join([key.key.n], key.width // 2 + 1), join([key.key.h], key.width)
        message = messages.Labels(n, h, pack_flags(self.labelled), ciphertexts)
        allow = MARGIN * costs.checking(len(labels))
        width = await self.party.request(B, Step(0, "labels"), message, messages.Width, allow=allow)
        if width.features > MOST_FEATURES_A_TREE:
            raise Invalid(f"the partner offers more than {MOST_FEATURES_A_TREE} features a tree")
        return width.features


@dataclass(frozen=True)
class RemoteFeatures:
    """B's features for one tree."""

    channel: Channel
    tree: int
    features: int

    async def histograms(self, level: int, nodes: Indices) -> Indices:
        party, key, packing = self.channel.party, self.channel.key, self.channel.packing
        costs, asked = Costs(self.channel.settings), int(nodes.max()) + 1
        if not (count := packing.ciphertexts(asked * self.features)):
            return packing.unpack([], asked, 0)
        step = Step(self.tree + 1, f"histograms {level}")
        query = messages.HistogramQuery(self.tree, level, pack_nodes(nodes[self.channel.labelled]))
        answer = await party.request(B, step, query, messages.Histograms, allow=self._allowance)
        ciphertexts = key.decode(answer.ciphertexts, count)
        plaintexts = await party.offload(lambda: key.decrypt(ciphertexts), costs.decrypting(count))
        tag = digest(type(query).__name__, encode(query))
        party.decrypted(Request(B, step, answer, tag), plaintexts)
        return packing.unpack(plaintexts, asked, self.features)

    async def go_left(self, level: int, nodes: Indices, cuts: Sequence[Cut]) -> Mask:
        step = Step(self.tree + 1, f"splits {level}")
        query = messages.SplitQuery(self.tree, level, pack_nodes(nodes), [*cuts])
        party = self.channel.party
        answer = await party.request(B, step, query, messages.Sides, allow=self._allowance)
        return unpack_flags(answer.left, int((nodes >= 0).sum()))

    @property
    def _allowance(self) -> float:
        """A question may wait behind the widest level of each other tree."""
        settings, packing = self.channel.settings, self.channel.packing
        widest = 1 << max(settings.vertical_depth - 2, 0)
        count = packing.ciphertexts(widest * self.features)
        cost = Costs(settings).adding_up(packing.labelled * self.features, count)
        return MARGIN * TREES_AT_ONCE * cost
