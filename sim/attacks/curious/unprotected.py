"""Protections taken away for a control's run on the virtual engine."""

from contextlib import AbstractContextManager, ExitStack
from typing import Any
from unittest import mock

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.messages import A
from veilmesh.protocols.builtin.mpa_frf.partner import partner
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core import sodium
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.crypto.packing import Slots
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters, Words, pad
from veilmesh.protocols.primitives.secure_sum.proof import Challenge


def unchecked_proofs() -> AbstractContextManager[object]:
    return mock.patch.object(Challenge, "accepts", return_value=True)


def without_pads() -> ExitStack:
    """Those of secure sums and of cdmf's tour. The key server's go too, so that runs still work."""

    def for_sums(key: bytes, terms: SumParameters) -> Words:
        return np.zeros_like(pad(key, terms))

    def for_tours(secrets: object, context: object, count: int, modulus: int) -> list[int]:
        return [0] * count

    patches = ExitStack()
    patches.enter_context(unchecked_proofs())  # an entry below zero now wraps
    for name, zeros in (
        ("primitives.secure_sum.terminal.pad", for_sums),
        ("primitives.secure_sum.keyserver.pad", for_sums),
        ("builtin.cdmf.terminal.tour.pads", for_tours),
        ("builtin.cdmf.keyserver.pad_sums", for_tours),
    ):
        patches.enter_context(mock.patch(f"veilmesh.protocols.{name}", zeros))
    return patches


def masks_reused() -> AbstractContextManager[object]:
    """Every slot of a batch gets one mask, which is still random and secret."""
    fresh = Slots.masks

    def again(slots: Slots, count: int, random: Random) -> list[int]:
        return fresh(slots, 1, random.child("again")) * count

    return mock.patch.object(Slots, "masks", again)


def ids_only_hashed() -> AbstractContextManager[object]:
    """Both secrets of the set intersection are 1."""
    return mock.patch.object(sodium, "reduce_scalar", return_value=(1).to_bytes(32, "little"))


class _Table(Message, frozen=True):
    columns: Any


def table_sent_along() -> AbstractContextManager[object]:
    """Organisation B posts its rows to A, and then follows the protocol."""

    async def leaky(party: Party, settings: MpaFrfSettings, rows: Rows) -> None:
        await party.send(A, Step(0, "table"), _Table(rows))
        await partner(party, settings, rows)

    return mock.patch("veilmesh.protocols.builtin.mpa_frf.roles.partner", leaky)
