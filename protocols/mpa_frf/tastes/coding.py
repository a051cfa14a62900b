"""The catalogue as arrays. Values of all attributes are numbered in one row, blanks included."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from veilmesh.protocols.core.ratings import Floats, Positions
from veilmesh.protocols.mpa_frf.records import Catalogue


class Coding:
    def __init__(self, catalogue: Catalogue) -> None:
        self.items = catalogue.items
        self.attributes = catalogue.attributes
        sizes = [len(attribute.values) + 1 for attribute in self.attributes]
        self.starts: Positions = np.cumsum([0, *sizes])  # each attribute's first value
        self.attribute_of: Positions = np.repeat(np.arange(len(sizes)), sizes)
        self.blanks: Positions = self.starts[1:] - 1
        self.codes = np.column_stack([np.frombuffer(a.codes, np.uint8) for a in self.attributes])
        self.values: Positions = self.codes + self.starts[:-1]  # items × attributes
        self.has = _rows_of(list(self.values), self.starts[-1])  # items × values

    def counts(self, item_sets: Sequence[Positions]) -> Floats:
        """For each set, how many of its items have each value."""
        counts: Floats = (_rows_of(item_sets, len(self.items)) @ self.has).toarray()
        return counts


def _rows_of(sets: Sequence[Positions], width: int) -> sparse.csr_array:
    columns, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(sets), width))
