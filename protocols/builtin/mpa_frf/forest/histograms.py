"""Counts of each group in each bucket, added up under encryption and packed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext
from veilmesh.protocols.primitives.crypto.integers import digits

MOST_LABELS = 20_000  # more would cost time and bytes, and teach a shallow forest nothing


@dataclass(frozen=True)
class Packing:
    """A label is a 1 in its group's slot, so a sum of labels is a cell of all groups' counts.

    Cells run by node, then feature, then bucket, and as many as fit share a ciphertext.
    """

    key_bits: int
    groups: int
    buckets: int
    labelled: int  # no count can pass it

    @classmethod
    def of(cls, settings: MpaFrfSettings, labelled: int) -> "Packing":
        return cls(settings.modulus_bits, settings.groups, settings.buckets, labelled)

    @property
    def slot_bits(self) -> int:
        return max(self.labelled.bit_length(), 1)

    @property
    def cell_bits(self) -> int:
        return self.groups * self.slot_bits

    @property
    def cells_each(self) -> int:
        return (self.key_bits - 1) // self.cell_bits

    def ciphertexts(self, histograms: int) -> int:
        return -(-histograms * self.buckets // self.cells_each)

    def label(self, group: int) -> int:
        return 1 << int(group) * self.slot_bits

    def add_up(
        self,
        cipher: Cipher,
        labels: Sequence[Ciphertext],
        nodes: Indices,
        columns: Indices,
        random: Random,
    ) -> list[Ciphertext]:
        """`nodes` has each label's node, or -1, and `columns` its bucket in each feature."""
        rows = np.flatnonzero(nodes >= 0)
        cells: list[list[Ciphertext]] = [
            [] for _ in range((nodes.max() + 1) * len(columns) * self.buckets)
        ]
        for feature, column in enumerate(columns):
            places = (nodes[rows] * len(columns) + feature) * self.buckets + column[rows]
            for row, place in zip(rows.tolist(), places.tolist(), strict=True):
                cells[place].append(labels[row])
        packed = []
        for start in range(0, len(cells), self.cells_each):
            sums = {
                1 << at * self.cell_bits: reduce(cipher.add, cell)
                for at, cell in enumerate(cells[start : start + self.cells_each])
                if cell
            }
            packed.append(cipher.dot([*sums.values()], [*sums], self.cell_bits))
        # The key holder made every label's randomness, and could tell which went into a sum.
        return cipher.refresh_each(packed, [0] * len(packed), random)

    def unpack(self, plaintexts: Sequence[int], nodes: int, features: int) -> Indices:
        """Counts by node, feature, bucket and group."""
        slots, size = self.cells_each * self.groups, nodes * features * self.buckets * self.groups
        counts = [int(n) for packed in plaintexts for n in digits(packed, self.slot_bits, slots)]
        if any(counts[size:]) or any(packed >> slots * self.slot_bits for packed in plaintexts):
            raise Invalid("a histogram holds more than counts")
        return np.array(counts[:size], np.intp).reshape(nodes, features, self.buckets, self.groups)
