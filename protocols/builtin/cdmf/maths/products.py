"""The key server's arithmetic, from masked plaintexts to the plaintexts that it encrypts.

Nothing here branches on a value or fails on one: a refusal that depended on a plaintext would
be a decryption oracle outside the quotas. The letters are those of `blinded.py`.
"""

from collections.abc import Sequence

from veilmesh.protocols.builtin.cdmf.maths.layout import (
    PRODUCT_SLOTS,
    SCORE_SLOTS,
    Layout,
    chunks,
    error_operand,
    inner,
    place_operand,
    row_decays,
    user_operand,
)
from veilmesh.protocols.primitives.crypto.packing import SLOTS


def operands_size(layout: Layout) -> int:
    return 2 * layout.factors + 1


def error_terms_size(layout: Layout) -> int:
    return 2 * layout.batch + 1 + layout.lanes + layout.product_chunks


def products_size(layout: Layout) -> int:
    return layout.factors * layout.product_chunks


def updates_size(layout: Layout) -> int:
    return layout.batch * len(layout.positions)


def trip_sizes(layout: Layout) -> list[tuple[int, int]]:
    """How many ciphertexts each of a batch's trips takes to the key server, and brings back."""
    return [
        (layout.batch_size, operands_size(layout)),
        (1, error_terms_size(layout)),
        (products_size(layout), updates_size(layout)),
    ]


class MaskedStep:
    """The answers to a batch's three trips."""

    def __init__(self, layout: Layout, batch: Sequence[int]) -> None:
        self._layout = layout
        self._user = user_operand(SLOTS.unpack(batch[0], layout.factors))
        self._rows = layout.unpack_rows(batch[1:])

    def _places(self) -> list[list[int]]:
        return [place_operand(self._layout, row) for row in self._rows]

    def operands(self) -> list[int]:
        """Each p̃ₖ; each column of q̃, packed over examples; and −p̃·q̃, packed likewise."""
        places = self._places()
        columns = [SLOTS.pack(column) for column in zip(*places, strict=True)]
        return [*self._user, *columns, -inner(self._user, columns)]

    def error_terms(self, errors: int, user_rate: float) -> list[int]:
        """For p: each −ẽ, each −q̃ and Σ ẽ·q̃. For places: −p̃ in each lane, and ẽ packed."""
        layout = self._layout
        slots = SLOTS.unpack(errors, layout.batch)
        for_user = error_operand(slots, user_rate)
        for_places = error_operand(slots, layout.place_rate)
        places = [SLOTS.pack(place) for place in self._places()]
        return [
            *(-error for error in for_user),
            *(-place for place in places),
            inner(for_user, places),
            *(layout.in_lane(-SLOTS.pack(self._user), lane) for lane in range(layout.lanes)),
            *(PRODUCT_SLOTS.pack(chunk) for chunk in chunks(for_places, layout.products_each)),
        ]

    def updates(self, errors: int, products: Sequence[int]) -> list[int]:
        """For each example and position: ẽ·p̃, less the transposed products and the penalty."""
        layout = self._layout
        scaled = error_operand(SLOTS.unpack(errors, layout.batch), layout.place_rate)
        transposed: list[Sequence[int]] = []
        for columns in chunks(products, layout.factors):
            unpacked = [PRODUCT_SLOTS.unpack(column, layout.products_each) for column in columns]
            transposed += zip(*unpacked, strict=True)
        user = SLOTS.pack(self._user)
        updates = []
        for error, product, row in zip(scaled, transposed, self._rows, strict=False):
            gradient, decays = error * user - SLOTS.pack(product), row_decays(layout, row)
            updates += [layout.in_lane(gradient - decays[p], lane) for p, lane in layout.positions]
        return updates


def unpaired(layout: Layout, plaintexts: Sequence[int]) -> list[int]:
    """Each lane of each plaintext by itself. A terminal does the same to its masks."""
    lane_mask = (1 << layout.lane_bits) - 1
    return [
        plaintext >> lane * layout.lane_bits & lane_mask
        for plaintext in plaintexts
        for lane in range(layout.lanes)
    ]


def columns(layout: Layout, rows: Sequence[Sequence[int]]) -> list[int]:
    """For each run of places, the K columns of q. A terminal does the same to its masks."""
    places = [place_operand(layout, row) for row in rows]
    return [
        SCORE_SLOTS.pack(column)
        for start in range(0, len(places), layout.scores_each)
        for column in zip(*places[start : start + layout.scores_each], strict=True)
    ]
