"""The catalogue as arrays. Values of all attributes are numbered in one row, blanks included."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veilmesh.protocols.builtin.mpa_frf.records import Attribute, Catalogue
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions

Bits = NDArray[np.uint64]

_NEAR = 0.5  # what the next bin of a number counts for


class Coding:
    def __init__(self, catalogue: Catalogue) -> None:
        self.items = catalogue.items
        self.attributes = catalogue.attributes
        sizes = [len(attribute.values) + 1 for attribute in self.attributes]
        self.starts: Positions = np.cumsum([0, *sizes[:-1]])  # each attribute's first value
        self.blanks: Positions = np.cumsum(sizes) - 1  # and its last
        self.attribute_of: Positions = np.repeat(np.arange(len(sizes)), sizes)
        self.codes = np.column_stack([np.frombuffer(a.codes, np.uint8) for a in self.attributes])
        self.values: Positions = self.codes + self.starts  # items × attributes
        self.has = _rows_of(list(self.values), sum(sizes))  # items × values
        self.shares: Floats = self.has.sum(axis=0) / len(self.items)  # of items with each value
        self.nearness = sparse.block_diag([_nearness(a) for a in self.attributes], "csr")

    def counts(self, item_sets: Sequence[Positions]) -> Floats:
        """For each set, how many of its items have each value."""
        counts: Floats = (_rows_of(item_sets, len(self.items)) @ self.has).toarray()
        return counts

    def totals(self, by_value: Floats) -> Floats:
        """In each value's place, the sum over its attribute."""
        return np.add.reduceat(by_value, self.starts, axis=-1)[..., self.attribute_of]


class Questions:
    """What a tree may ask: has it this flag or category, or is its number at least this bin?

    A blank answers no. `random` fixes how a node's salt becomes a draw for each question.
    """

    def __init__(self, coding: Coding, random: Random) -> None:
        asked = [(at, yes) for at, a in enumerate(coding.attributes) for yes in _yes_sets(a)]
        self.attribute = np.array([at for at, _ in asked], np.intp)
        self.first_of_attribute = np.searchsorted(self.attribute, self.attribute)
        self.scramblers = random.words(len(asked)) | np.uint64(1)
        # For each question and answer, the attribute's values that remain, a bit each.
        self.remaining: Bits = np.array(
            [((1 << len(coding.attributes[at].values)) - 1 - yes, yes) for at, yes in asked],
            np.uint64,
        )
        self.answers = np.column_stack(  # items × questions
            [np.uint64(yes) >> coding.codes[:, at] & np.uint64(1) > 0 for at, yes in asked]
        )

    def __len__(self) -> int:
        return len(self.attribute)


def packed(flags: NDArray[np.bool_]) -> Bits:
    """Along the last axis, whose length is a multiple of 64."""
    return np.packbits(np.ascontiguousarray(flags), axis=-1).view(np.uint64)


def _yes_sets(attribute: Attribute) -> list[int]:
    count = len(attribute.values)
    if attribute.kind == "category":
        return [1 << value for value in range(count)]
    return [(1 << count) - (1 << least) for least in range(1, count)]


def _nearness(attribute: Attribute) -> sparse.csr_array:
    """Each value's row averages the values that count for it. A blank's is empty."""
    count = len(attribute.values)
    near = np.eye(count)
    if attribute.kind == "number":
        near += _NEAR * (np.eye(count, k=1) + np.eye(count, k=-1))
    return sparse.csr_array(np.pad(near / near.sum(axis=1, keepdims=True), (0, 1)))


def _rows_of(sets: Sequence[Positions], width: int) -> sparse.csr_array:
    columns, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(sets), width))
