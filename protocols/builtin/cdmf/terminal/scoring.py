"""From encrypted factors to a ranking that only their owner sees.

With p opened, a run of places whose vectors are packed as columns costs one short
multi-exponentiation and one decryption. After a tour the group's columns are made once, and
each terminal adds only the few places where it has vectors of its own. Most of those
were trained on once, in the last epoch, so that p·v is rate · error · (p then)·(p now): a whole
batch of them costs one decryption, of its errors.
"""

from collections.abc import Sequence
from typing import Literal

from veilmesh.protocols.builtin.cdmf.maths import products
from veilmesh.protocols.builtin.cdmf.maths.blinded import Row, mask_rows
from veilmesh.protocols.builtin.cdmf.maths.layout import (
    OPERAND_BITS,
    OVERLAP_SLOTS,
    SCORE_SLOTS,
    chunks,
)
from veilmesh.protocols.builtin.cdmf.messages import Ciphertexts, MaskedRows, Open, Opened
from veilmesh.protocols.builtin.cdmf.terminal.member import Member
from veilmesh.protocols.builtin.cdmf.terminal.model import Model, Trace, common_vectors
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.primitives.crypto.cipher import Ciphertext
from veilmesh.protocols.primitives.crypto.integers import byte_length, split
from veilmesh.protocols.primitives.crypto.packing import SCALE_BITS, SLOTS, to_fixed


async def score_places(member: Member, model: Model, in_columns: bool) -> dict[int, int]:
    """A fixed-point score for each unvisited candidate, nearest first. Raises `Overflow`.

    `in_columns` says that the model's common vectors came from the last epoch's tour.
    """
    layout, cipher = member.layout, member.cipher
    common = common_vectors(member, model.common)
    shared, common_rows = (common, b"") if in_columns else (b"", common)
    scores = dict.fromkeys(member.home.unvisited(), 0)
    own = [p for p in scores if common_rows or p in model.public or p in model.private]
    traceable = set() if common_rows else scores.keys() - model.public.keys()
    covers = [traceable.intersection(trace.slots) for trace in model.traces]
    covers = covers[: layout.batches_to_trace(member.places, len(own), list(map(len, covers)))]
    traces, traced = model.traces[: len(covers)], set[int]().union(*covers)
    own = [place for place in own if place not in traced]

    (opened,) = await _open(member, "user vector", [model.user])
    half = 1 << OPERAND_BITS - 1
    user = [
        value + half >> OPERAND_BITS
        for value in SLOTS.unpack_signed(opened, layout.factors, cipher.modulus)
    ]

    own_columns: list[Ciphertext] = []
    if own:
        rows = await member.party.offload(
            lambda: model.rows(cipher, layout, common_rows, own), member.costs.adding(len(own))
        )
        padding = [[cipher.embed(0)] * layout.row_size] * (layout.padded(len(own)) - len(own))
        own_columns = await to_columns(member, "own", rows + padding)
    shared_runs = len(shared) // cipher.width // layout.factors
    runs = shared_runs + len(own_columns) // layout.factors

    def work() -> list[Ciphertext]:
        columns = chunks(cipher.load(shared) + own_columns, len(user))
        return cipher.dot_each(columns, user) + _trace_terms(member, traces, user)

    packed = await member.party.offload(work, member.costs.scoring(runs, len(traces)))
    plaintexts = await _open(member, "scores", packed)
    values = [
        value
        for plaintext in plaintexts[:runs]
        for value in SCORE_SLOTS.unpack_signed(plaintext, layout.scores_each, cipher.modulus)
    ]
    if shared:
        scores = {place: values[place] for place in scores}
    for place, value in zip(own, values[shared_runs * layout.scores_each :], strict=False):
        scores[place] += value
    by_slot = _traced_scores(member, len(traces), plaintexts[runs:])
    for trace, cover, parts in zip(traces, covers, by_slot, strict=True):
        for place in cover:
            scores[place] += parts[trace.slots[place]]
    return scores


def _trace_terms(member: Member, traces: Sequence[Trace], user: Sequence[int]) -> list[Ciphertext]:
    """Each batch's errors, and then each batch's p times the final p, packed."""
    cipher, each = member.cipher, member.layout.overlaps_each
    terms = cipher.load(b"".join(trace.errors for trace in traces))
    for start in range(0, len(traces), each):
        run = traces[start : start + each]
        entries = cipher.load(b"".join(trace.user_entries for trace in run))
        scalars = [value << at * OVERLAP_SLOTS.width for at in range(len(run)) for value in user]
        terms.append(cipher.dot(entries, scalars, OVERLAP_SLOTS.width))
    return terms


def _traced_scores(member: Member, batches: int, opened: Sequence[int]) -> list[list[int]]:
    """From `_trace_terms`, opened: p·v for each example of each batch."""
    layout, modulus = member.layout, member.cipher.modulus
    rate = to_fixed(member.settings.private_rate)
    overlaps = [
        overlap
        for plaintext in opened[batches:]
        for overlap in OVERLAP_SLOTS.unpack_signed(plaintext, layout.overlaps_each, modulus)
    ]
    return [
        [
            rate * error * overlap >> 2 * SCALE_BITS
            for error in SLOTS.unpack_signed(errors, layout.batch, modulus)
        ]
        for errors, overlap in zip(opened[:batches], overlaps, strict=False)
    ]


async def to_columns(
    member: Member, purpose: Literal["group", "own"], rows: Sequence[Row]
) -> list[Ciphertext]:
    """Have the key server rescale and transpose rows, under masks."""
    party, layout, cipher = member.party, member.layout, member.cipher
    masks, blinds = (
        party.random(f"{purpose} column masks"),
        party.random(f"{purpose} column blinds"),
    )
    masked, row_masks = await party.offload(
        lambda: mask_rows(cipher, layout, rows, masks, blinds),
        member.costs.masking_rows(len(rows)),
    )
    step = Step(member.settings.epochs, f"{purpose} columns")
    answer = await member.ask_keyserver(
        step, MaskedRows(purpose, cipher.encode(masked)), Ciphertexts
    )

    def unmask() -> list[Ciphertext]:
        columns = cipher.decode(answer.ciphertexts, layout.column_count(len(rows)))
        pairs = zip(columns, products.columns(layout, row_masks), strict=True)
        return [cipher.shift(column, -mask) for column, mask in pairs]

    slots = len(rows) * layout.parts * layout.factors
    return await party.offload(
        unmask, member.costs.unmasking(layout.column_count(len(rows)), slots)
    )


async def _open(
    member: Member, what: Literal["user vector", "scores"], ciphertexts: Sequence[Ciphertext]
) -> list[int]:
    """Plaintexts, which the key server sees only under masks uniform modulo n."""
    cipher, random = member.cipher, member.party.random(f"open {what}")
    masks = [random.below(cipher.modulus) for _ in ciphertexts]
    masked = await member.party.offload(
        lambda: cipher.encode(cipher.refresh_each(ciphertexts, masks, random)),
        member.costs.encrypting(len(ciphertexts)),
    )
    step = Step(member.settings.epochs, f"open {what}")
    answer = await member.ask_keyserver(step, Open(what, masked), Opened)
    opened = split(answer.plaintexts, byte_length(member.settings.modulus_bits))
    if len(opened) != len(masks):
        raise Invalid("the key server did not open one plaintext for each ciphertext")
    return [(value - mask) % cipher.modulus for value, mask in zip(opened, masks, strict=True)]
