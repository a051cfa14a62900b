"""The end of a tour: its total becomes the group's new public vectors, which then spread."""

import asyncio
import contextlib

from veilmesh.protocols.builtin.cdmf.maths import products
from veilmesh.protocols.builtin.cdmf.messages import (
    Ciphertexts,
    Closed,
    Factors,
    Fetched,
    MaskedTotal,
    ReleasePads,
    Spread,
    Token,
    WantFactors,
)
from veilmesh.protocols.builtin.cdmf.terminal.member import Member
from veilmesh.protocols.builtin.cdmf.terminal.model import common_vectors
from veilmesh.protocols.builtin.cdmf.terminal.scoring import to_columns
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import Request, Step
from veilmesh.protocols.core.records import Done, Record
from veilmesh.protocols.primitives.crypto.cipher import Ciphertext
from veilmesh.protocols.primitives.crypto.packing import SLOTS


class _Received(Record, frozen=True, kw_only=True):
    epoch: int
    digest: bytes


class _Total(Record, frozen=True, kw_only=True):
    """Stored before it is masked, so that no mask ever covers two different totals."""

    epoch: int
    common: bytes
    ciphertexts: bytes


class Closing:
    def __init__(self, member: Member) -> None:
        self._member = member
        self._busy = asyncio.Lock()

    def received(self, epoch: int) -> bytes | None:
        """The digest of the vectors that came out of that epoch's tour, if they came."""
        received = self._member.party.restore("received", _Received)
        return received.digest if received and received.epoch == epoch else None

    async def close(self, token: Token) -> None:
        """A refusal means a cohort too small, a fork that lost or a false ciphertext.

        The collector hears the outcome from the key server, so none of them is an error here.
        """
        epoch = token.epoch
        with contextlib.suppress(RunFailed):
            async with self._busy:
                if self.received(epoch) is None:
                    await self._remove_pads(token)
                    await self._finish(epoch)
            await self._member.ask_keyserver(Step(epoch, "closed"), Closed(epoch), Done)

    async def spread(self, request: Request[Spread]) -> Fetched:
        epoch, route = request.message.epoch, request.message.route
        self._check(epoch, route)
        try:
            await self._obtain(epoch, route)
        except RunFailed:
            return Fetched(False)
        return Fetched(True)

    async def give(self, request: Request[WantFactors]) -> Factors:
        self._member.check_friend(request.sender)
        self._check(request.message.epoch, request.message.route)
        digest = await self._obtain(request.message.epoch, request.message.route)
        return Factors(self._member.kept_factors(digest))

    def _check(self, epoch: int, route: list[int]) -> None:
        member = self._member
        if member.settings.route != "tour":
            raise Refused("this run has no tour")
        member.check_members([member.party.me, *route])
        if route:
            member.check_friend(route[0])
        member.check_sharing(epoch)

    async def _obtain(self, epoch: int, route: list[int]) -> bytes:
        async with self._busy:
            if digest := self.received(epoch):
                return digest
            return await (self._fetch(epoch, route) if route else self._finish(epoch))

    async def _fetch(self, epoch: int, route: list[int]) -> bytes:
        member = self._member
        factors = await member.party.request(
            route[0], Step(epoch, "factors"), WantFactors(epoch, route[1:]), Factors,
            allow=member.allowances.walking,
        )  # fmt: skip
        last = epoch == member.settings.epochs
        count = member.layout.column_count(member.places) if last else member.places
        await member.party.offload(
            lambda: member.cipher.checked(factors.ciphertexts, count), member.costs.checking(count)
        )
        return self._accept(epoch, factors.ciphertexts)

    async def _remove_pads(self, token: Token) -> None:
        member, cipher = self._member, self._member.cipher
        member.check_sharing(token.epoch)
        size = member.layout.tour_size(member.places)
        request = ReleasePads(token.epoch, token.factors, sorted(token.added))
        pads = await member.ask_keyserver(Step(token.epoch, "pads"), request, Ciphertexts)
        total = await member.party.offload(
            lambda: cipher.add_encoded(token.total, cipher.checked(pads.ciphertexts, size)),
            member.costs.checking(size) + member.costs.adding(size),
        )
        stored = member.party.restore("total", _Total)
        if stored is None or stored.epoch < token.epoch:
            record = _Total(epoch=token.epoch, common=token.factors, ciphertexts=total)
            member.party.checkpoint("total", record)

    async def _finish(self, epoch: int) -> bytes:
        member, cipher = self._member, self._member.cipher
        total = member.party.restore("total", _Total)
        if total is None or total.epoch != epoch:
            raise Refused("it did not close this tour")
        changes = await self._unpair(epoch, cipher.load(total.ciphertexts))
        common = common_vectors(member, total.common)
        vectors = await member.party.offload(
            lambda: list(map(cipher.add, cipher.load(common), changes)) if common else changes,
            member.costs.adding(member.places if common else 0),
        )
        if epoch == member.settings.epochs:
            no_private = [cipher.embed(0)] * (member.layout.row_size - 1)
            rows = [[vector, *no_private] for vector in vectors]
            vectors = await to_columns(member, "group", rows)
        return self._accept(epoch, cipher.encode(vectors))

    async def _unpair(self, epoch: int, total: list[Ciphertext]) -> list[Ciphertext]:
        """Training needs one place to a ciphertext, and only the key holder can split one."""
        member, layout, cipher = self._member, self._member.layout, self._member.cipher
        if layout.lanes == 1:
            return total
        random = member.party.random("unpair", epoch)
        masks: list[int] = []

        def mask() -> bytes:
            masks.extend(SLOTS.pack(SLOTS.masks(2 * layout.factors, random)) for _ in total)
            return cipher.encode(cipher.refresh_each(total, masks, random))

        masked = await member.party.offload(
            mask, member.costs.encrypting(len(total), 2 * layout.factors)
        )
        request = MaskedTotal(epoch, masked)
        answer = await member.ask_keyserver(Step(epoch, "unpair"), request, Ciphertexts)

        def unmask() -> list[Ciphertext]:
            singles = cipher.decode(answer.ciphertexts, 2 * len(total))
            pairs = zip(singles, products.unpaired(layout, masks), strict=True)
            return [cipher.shift(single, -mask) for single, mask in pairs][: member.places]

        return await member.party.offload(unmask, member.costs.unmasking(member.places, 0))

    def _accept(self, epoch: int, factors: bytes) -> bytes:
        self._member.check_sharing(epoch)
        digest = self._member.keep_factors(factors)
        self._member.party.checkpoint("received", _Received(epoch=epoch, digest=digest))
        return digest
