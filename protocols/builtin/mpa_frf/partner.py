"""Organisation B. It answers each of A's questions once, within the run's public limits."""

from functools import cached_property
from typing import Any

import numpy as np

from veilmesh.protocols.builtin.mpa_frf import messages
from veilmesh.protocols.builtin.mpa_frf.cells import answer_once, true_cells
from veilmesh.protocols.builtin.mpa_frf.columns import chosen_columns, static_groups
from veilmesh.protocols.builtin.mpa_frf.costs import CELL_S, POINT_S, Costs
from veilmesh.protocols.builtin.mpa_frf.forest.features import (
    Feature,
    features_a_tree,
    features_of,
    for_tree,
)
from veilmesh.protocols.builtin.mpa_frf.forest.histograms import MOST_LABELS, Packing
from veilmesh.protocols.builtin.mpa_frf.forest.tree import SMALLEST_NODE, Cut, go_left
from veilmesh.protocols.builtin.mpa_frf.messages import (
    pack_flags,
    pack_nodes,
    unpack_flags,
    unpack_nodes,
)
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.errors import InputError, Invalid, Refused
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext, NoCipher
from veilmesh.protocols.primitives.crypto.integers import from_bytes
from veilmesh.protocols.primitives.crypto.intersection import MOST_IDS, POINT_BYTES, Blinder
from veilmesh.protocols.primitives.crypto.keys import PublicKey
from veilmesh.protocols.primitives.crypto.paillier import Paillier


async def partner(party: Party, settings: MpaFrfSettings, rows: Rows) -> None:
    if len(rows["user"]) > MOST_IDS:
        raise Refused(f"it has more than {MOST_IDS:,} users")
    cost = CELL_S * len(rows) * len(rows["user"])
    try:
        passive = await party.offload(lambda: PassiveParty(party, settings, rows), cost)
    except InputError:  # the cause may list its columns
        raise Refused("its table has no such column as the settings ask for") from None
    handlers = [on(messages.Advance, "collector", lambda _: Done())]
    if settings.method in ("full", "static"):
        handlers += [
            on(messages.Offer, "terminal", passive.counter_offer),
            on(messages.Matches, "terminal", passive.take_matches),
        ]
    if settings.method == "static":
        handlers.append(on(messages.StaticQuery, "terminal", passive.static_groups))
    if settings.epsilon is not None:  # and no question that it would answer exactly
        handlers.append(on(messages.CellsQuery, "terminal", passive.cells))
    elif settings.method == "full":
        handlers += [
            on(messages.Labels, "terminal", passive.take_labels),
            on(messages.HistogramQuery, "terminal", passive.histograms),
            on(messages.SplitQuery, "terminal", passive.sides),
        ]
    await party.serve(*handlers)


class PassiveParty:
    """All that it needs after a restart is in its table and its store."""

    def __init__(self, party: Party, settings: MpaFrfSettings, rows: Rows) -> None:
        self._party, self._settings, self._costs = party, settings, Costs(settings)
        self._ids = rows["user"]
        if settings.epsilon is not None:
            self._cells = true_cells(rows, settings)
        else:  # from all its rows, so that no threshold depends on whom A has
            self._features = features_of(chosen_columns(rows, settings).values(), settings.buckets)

    async def counter_offer(self, request: Request[messages.Offer]) -> messages.CounterOffer:
        self._only("intersection", request)
        points, blinder = request.message.points, self._blinder
        return await self._party.offload(
            lambda: messages.CounterOffer(blinder.countersign(points), blinder.offer()),
            POINT_S * (len(points) // POINT_BYTES + 2 * len(self._ids)),
        )

    def take_matches(self, request: Request[messages.Matches]) -> Done:
        self._only("list of matches", request)
        places = np.flatnonzero(unpack_flags(request.message.shared, len(self._ids))).tolist()
        shared = self._blinder.confirm(places, request.message.proof)
        self._party.checkpoint("shared", sorted(shared))
        return Done()

    def cells(self, request: Request[messages.CellsQuery]) -> messages.NoisyCells:
        shared = self._shared.tolist()
        truth = {self._ids[row]: self._cells.item(row) for row in shared}
        self._party.worked(CELL_S * len(shared))
        noisy = answer_once(self._party, self._settings, truth)
        return messages.NoisyCells(pack_nodes(np.array(noisy, np.intp)))

    async def static_groups(self, request: Request[messages.StaticQuery]) -> messages.StaticGroups:
        shared, random = self._shared, self._party.random("static groups")
        groups = await self._party.offload(
            lambda: static_groups(self._features, shared, self._settings.groups, random),
            100 * CELL_S * len(shared) * len(self._features),
        )
        return messages.StaticGroups(pack_nodes(groups))

    async def take_labels(self, request: Request[messages.Labels]) -> messages.Width:
        self._only("set of labels", request)
        labels = request.message
        count = int(unpack_flags(labels.labelled, len(self._shared)).sum())
        if not 2 * SMALLEST_NODE <= count <= MOST_LABELS:
            raise Refused(f"it takes {2 * SMALLEST_NODE} to {MOST_LABELS:,} labels")
        cipher = cipher_of(self._settings, labels)
        await self._party.offload(
            lambda: cipher.checked(labels.ciphertexts, count), self._costs.checking(count)
        )
        self._party.checkpoint("labels", labels)
        return messages.Width(features_a_tree(len(self._features)))

    async def histograms(self, request: Request[messages.HistogramQuery]) -> messages.Histograms:
        query, settings = request.message, self._settings
        cipher, labelled, labels = self._labels
        columns = self._admit("histogram", request)[:, labelled]
        # A has the other child of each parent by subtraction.
        nodes = unpack_nodes(query.nodes, len(labels), 1 << max(query.level - 1, 0))
        sizes = np.bincount(nodes[nodes >= 0], minlength=1)
        if sizes.min() < SMALLEST_NODE:
            raise Refused(f"it gives no histogram of fewer than {SMALLEST_NODE} users")
        packing = Packing.of(settings, len(labels))
        random = self._party.random("refresh", query.tree).child(query.level)
        count = packing.ciphertexts(len(sizes) * len(columns))
        sums = await self._party.offload(
            lambda: packing.add_up(cipher, labels, nodes, columns, random),
            self._costs.adding_up(int(sizes.sum()) * len(columns), count),
        )
        return messages.Histograms(cipher.encode(sums))

    def sides(self, request: Request[messages.SplitQuery]) -> messages.Sides:
        query, labelled = request.message, self._labels[1]
        columns, cuts = self._admit("split", request), [Cut(*cut) for cut in query.cuts]
        if not 0 < len(cuts) <= 1 << query.level:
            raise Refused("a level has no such number of nodes")
        if any(cut.feature >= len(columns) or cut.last >= self._settings.buckets for cut in cuts):
            raise Invalid("a split names a feature or a bucket that there is not")
        nodes = unpack_nodes(query.nodes, len(self._shared), len(cuts))
        if np.bincount(nodes[labelled] + 1, minlength=len(cuts) + 1)[1:].min() < 2 * SMALLEST_NODE:
            raise Refused(f"it splits no node of fewer than {2 * SMALLEST_NODE} labelled users")
        return messages.Sides(pack_flags(go_left(columns, nodes, cuts)))

    def _admit(self, what: str, request: Request[Any]) -> Indices:
        """The shared users' buckets, as the request's tree sees them."""
        tree, level, settings = request.message.tree, request.message.level, self._settings
        if tree >= settings.vertical_trees or level >= settings.vertical_depth:
            raise Refused("the run has no such tree or level")
        self._only(f"{what} query for level {level} of tree {tree}", request)
        random = self._party.random("features", tree)
        return for_tree(self._shared_features, len(self._shared), settings.buckets, random)

    def _only(self, what: str, request: Request[Any]) -> None:
        if self._party.once(what, bytes, lambda: request.digest) != request.digest:
            raise Refused(f"it has already had another {what}")

    @cached_property
    def _blinder(self) -> Blinder:
        return Blinder(self._ids, self._party.random("intersection"))

    @cached_property
    def _shared(self) -> Indices:
        """The shared users' rows."""
        if (shared := self._party.restore("shared", list[str])) is None:
            raise Refused("the intersection comes first")
        rows = {id: row for row, id in enumerate(self._ids)}
        return np.array([rows[id] for id in shared], np.intp)

    @cached_property
    def _shared_features(self) -> list[Feature]:
        return [feature.take(self._shared) for feature in self._features]

    @cached_property
    def _labels(self) -> tuple[Cipher, Indices, list[Ciphertext]]:
        if (labels := self._party.restore("labels", messages.Labels)) is None:
            raise Refused("the labels come first")
        cipher = cipher_of(self._settings, labels)
        labelled = np.flatnonzero(unpack_flags(labels.labelled, len(self._shared)))
        return cipher, labelled, cipher.load(labels.ciphertexts)


def cipher_of(settings: MpaFrfSettings, labels: messages.Labels) -> Cipher:
    if settings.plaintext:
        return NoCipher(settings.modulus_bits)
    key = PublicKey(settings.key, from_bytes(labels.n), from_bytes(labels.h))
    if key.n.bit_length() != settings.modulus_bits:
        raise Invalid("the key is not as long as the settings say")
    cipher = Paillier(key)
    if not cipher.valid([key.h]) or key.h % key.n in (1, key.n - 1):
        raise Invalid("the key cannot re-randomise")
    return cipher
