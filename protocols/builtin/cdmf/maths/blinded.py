"""A terminal's side of one training step on a batch, in three trips to the key server.

p is the user's vector, u and v are a place's public and private vectors, and r is the target. With
q = u + v and e = r − p·q, the step is p += θ(Σ e·q − Bαp), u += θ(e·p − βu), and v like u.

The terminal holds these only as Paillier ciphertexts, which it can add but cannot multiply
together. So it masks them, and the key server decrypts p̃ = p + a, q̃ = q + b and ẽ = θe + c,
multiplies those, and encrypts the results. The terminal keeps the masks a, b and c. A true product
is then the server's term, the terminal's term, and cross terms that the terminal gets by raising
the server's ciphertexts to its masks. `products.py` is the key server's side.

1. Masked p and q go out (`mask`). The answer gives the errors e (`predict`).
2. The masked errors go out. The answer gives the change to p (`multiply`).
3. The masked products θe·a go out. The answer gives the changes to u and v (`finish`).

What must hold:

- All that goes to the key server is masked and re-randomised, and names no place.
- No mask covers two different values, since their difference would show.
- A value stays within its slot's range. Masks do not hide one that has overflowed.
- Both sides rescale with the same functions (`layout.py`), or the masks would not cancel.
"""

from collections.abc import Sequence

from veilmesh.protocols.builtin.cdmf.maths.layout import (
    OPERAND_BITS,
    PRODUCT_SLOTS,
    Layout,
    chunks,
    error_operand,
    inner,
    place_operand,
    row_decays,
    user_operand,
)
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext
from veilmesh.protocols.primitives.crypto.packing import SCALE_BITS, SLOTS, to_fixed

Row = Sequence[Ciphertext]
Changes = list[list[Ciphertext]]  # for each example, one for each of `Layout.positions`


def mask_rows(
    cipher: Cipher, layout: Layout, rows: Sequence[Row], masks: Random, blinds: Random
) -> tuple[list[Ciphertext], list[list[int]]]:
    """The rows masked and re-randomised, and each row's masks."""
    plain, packed, row_masks = _rows_and_masks(layout, rows, masks)
    return cipher.refresh_each(plain, packed, blinds), row_masks


def _rows_and_masks(
    layout: Layout, rows: Sequence[Row], masks: Random
) -> tuple[list[Ciphertext], list[int], list[list[int]]]:
    """The rows' ciphertexts, a packed mask for each, and each row's masks."""
    row_masks = [SLOTS.masks(layout.parts * layout.factors, masks) for _ in rows]
    packed = [mask for slots in row_masks for mask in layout.pack_row(slots)]
    return [ciphertext for row in rows for ciphertext in row], packed, row_masks


class BlindedStep:
    """Call the four methods in order, each with the key server's answer to the one before.

    A short batch is padded with zero rows and zero targets, whose error is exactly zero.
    """

    count: int  # after `mask`: the examples, without padding
    errors: Ciphertext  # after `predict`: each example's error, packed
    user_entries: list[Ciphertext]  # after `predict`: each entry of p, at the scale of operands
    user_change: Ciphertext  # after `multiply`

    def __init__(
        self, cipher: Cipher, layout: Layout, user_rate: float, user_penalty: float, random: Random
    ) -> None:
        self._cipher, self._layout = cipher, layout
        self._user_rate, self._user_penalty = user_rate, user_penalty
        # Apart, so that a run with no cipher draws the same masks and rounds the same way.
        self._masks, self._blinds = random.child("masks"), random.child("blinds")

    def mask(self, user: Ciphertext, rows: Sequence[Row]) -> list[Ciphertext]:
        cipher, layout = self._cipher, self._layout
        self.count = len(rows)
        padding = [[cipher.embed(0)] * layout.row_size] * (layout.batch - len(rows))
        user_masks = SLOTS.masks(layout.factors, self._masks)
        plain, masks, self._row_masks = _rows_and_masks(layout, [*rows, *padding], self._masks)
        self._a = user_operand(user_masks)
        self._b = [place_operand(layout, masks) for masks in self._row_masks]
        return cipher.refresh_each([user, *plain], [SLOTS.pack(user_masks), *masks], self._blinds)

    def predict(self, answer: Sequence[Ciphertext], targets: Sequence[int]) -> list[Ciphertext]:
        """The batch's errors in one ciphertext, masked: r − p̃·q̃ + p̃·b + a·q̃ − a·b."""
        cipher, layout = self._cipher, self._layout
        packed_b = [SLOTS.pack(column) for column in zip(*self._b, strict=True)]
        unfinished = cipher.dot(answer, [*packed_b, *self._a, 1], SLOTS.width)
        self._error_masks = SLOTS.masks(layout.batch, self._masks)
        padded = [*targets] + [0] * (layout.batch - len(targets))
        own = [
            (target << SCALE_BITS) - inner(self._a, b)
            for target, b in zip(padded, self._b, strict=True)
        ]
        self.errors = cipher.shift(unfinished, SLOTS.pack(own))
        self.user_entries = [cipher.shift(p, -a) for p, a in zip(answer, self._a, strict=False)]
        return [cipher.refresh(self.errors, SLOTS.pack(self._error_masks), self._blinds)]

    def multiply(self, answer: Sequence[Ciphertext]) -> list[Ciphertext]:
        """Finish the change to p, and return θe·aₖ for each k, packed over examples and masked.

        The server transposes those. Raising each error to the whole packed a instead would take
        an exponent K times as long.
        """
        cipher, layout = self._cipher, self._layout
        rest = 2 * layout.batch + 1
        self._negated_users = answer[rest : rest + layout.lanes]
        self.user_change = self._change_user(answer[:rest])

        self._c = error_operand(self._error_masks, layout.place_rate)
        self._product_masks: list[list[int]] = [[] for _ in self._a]
        unmasked, packed_masks = [], []
        packed_errors = answer[rest + layout.lanes :]
        for errors, c in zip(packed_errors, chunks(self._c, layout.products_each), strict=True):
            unmasked += cipher.multiples(cipher.shift(errors, -PRODUCT_SLOTS.pack(c)), self._a)
            for column in self._product_masks:
                masks = PRODUCT_SLOTS.masks(len(c), self._masks)
                column.extend(masks)
                packed_masks.append(PRODUCT_SLOTS.pack(masks))
        return cipher.refresh_each(unmasked, packed_masks, self._blinds)

    def _change_user(self, terms: Sequence[Ciphertext]) -> Ciphertext:
        """Σ (ẽ·q̃ − ẽ·b − c·q̃ + c·b), less the penalty, whose count the server never sees."""
        c = error_operand(self._error_masks, self._user_rate)
        packed_b = [SLOTS.pack(b) for b in self._b]
        decay = to_fixed(self.count * self._user_rate * self._user_penalty, OPERAND_BITS)
        scalars = [*packed_b, *c, 1, decay]
        change = self._cipher.dot([*terms, self._negated_users[0]], scalars, SLOTS.width)
        return self._cipher.shift(change, inner(c, packed_b) + decay * SLOTS.pack(self._a))

    def finish(self, answer: Sequence[Ciphertext]) -> Changes:
        """θe·p = ẽ·p̃ − θe·a − c·p̃. The server has done the first two terms, under the masks."""
        cipher, layout = self._cipher, self._layout
        c = self._c[: self.count]
        lanes = {position.lane for position in layout.positions}
        cross = {lane: cipher.multiples(self._negated_users[lane], c) for lane in lanes}
        masks = [SLOTS.pack(row) for row in zip(*self._product_masks, strict=True)]
        places = []
        for j, changes in enumerate(chunks(answer, len(layout.positions))[: self.count]):
            decays = row_decays(layout, self._row_masks[j])
            places.append([
                cipher.shift(
                    cipher.add(change, cross[lane][j]),
                    layout.in_lane(decays[part] + masks[j], lane),
                )
                for change, (part, lane) in zip(changes, layout.positions, strict=True)
            ])  # fmt: skip
        return places
