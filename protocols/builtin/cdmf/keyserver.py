"""The key server: it computes on masked values, within quotas.

It keeps nothing between a batch's trips. What it needs travels back with the terminal as a
sealed ticket, and its randomness is keyed by the request, so a restart changes no answer.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from veilmesh.protocols.builtin.cdmf import messages
from veilmesh.protocols.builtin.cdmf.costs import Costs
from veilmesh.protocols.builtin.cdmf.maths import products
from veilmesh.protocols.builtin.cdmf.maths.layout import Layout, chunk_count
from veilmesh.protocols.builtin.cdmf.messages import Ciphertexts, Multiplied
from veilmesh.protocols.builtin.cdmf.register import Register
from veilmesh.protocols.builtin.cdmf.settings import MIN_RATE, CdmfSettings
from veilmesh.protocols.builtin.cdmf.turns import Turns
from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.primitives.crypto.cipher import KeyHolder, NoCipher
from veilmesh.protocols.primitives.crypto.integers import byte_length, join, split
from veilmesh.protocols.primitives.crypto.keys import PrivateKey, PublicKey, generate_key
from veilmesh.protocols.primitives.crypto.pads import pad_sums
from veilmesh.protocols.primitives.crypto.paillier import PaillierHolder
from veilmesh.protocols.primitives.crypto.tickets import Tickets

_SLICE = 32  # ciphertexts in one piece of work, so that a long request uses every core in turn

Trip = messages.MaskedBatch | messages.MaskedErrors | messages.MaskedProducts


class _StoredKey(Record, frozen=True, kw_only=True):
    numbers: bytes  # h, the two primes and the two orders


async def keyserver(party: Party, settings: CdmfSettings, catalogue: Places) -> None:
    register = Register(party, settings, catalogue)
    server = KeyServer(party, settings, register, await _load_key(party, settings))
    await party.serve(
        on(messages.Join, "terminal", register.join),
        on(messages.CloseEnrolment, "collector", register.close),
        on(messages.WhoClosed, "collector", register.closers),
        on(messages.Closed, "terminal", register.note_closed),
        on(messages.AwaitClosed, "terminal", register.await_closed),
        on(messages.WantTerms, "terminal", server.terms),
        on(messages.MaskedBatch, "terminal", server.operands),
        on(messages.MaskedErrors, "terminal", server.error_terms),
        on(messages.MaskedProducts, "terminal", server.updates),
        on(messages.ReleasePads, "terminal", server.release_pads),
        on(messages.MaskedTotal, "terminal", server.unpair),
        on(messages.MaskedRows, "terminal", server.columns),
        on(messages.Open, "terminal", server.open),
    )


async def _load_key(party: Party, settings: CdmfSettings) -> PrivateKey | None:
    if settings.plaintext:
        return None
    width = byte_length(2 * settings.modulus_bits)
    if stored := party.restore("key", _StoredKey):
        h, p, q, order_p, order_q = split(stored.numbers, width)
        return PrivateKey(PublicKey(settings.key, p * q, h), (p, q), (order_p, order_q))
    random = party.random("key")
    key = await party.offload(
        lambda: generate_key(settings.key, settings.modulus_bits, random),
        Costs(settings).key_generation,
    )
    party.checkpoint(
        "key", _StoredKey(numbers=join([key.public.h, *key.primes, *key.orders], width))
    )
    return key


class KeyServer:
    def __init__(
        self, party: Party, settings: CdmfSettings, register: Register, key: PrivateKey | None
    ) -> None:
        self._party, self._settings, self._register = party, settings, register
        self._key = key.public if key else None
        self._holder: KeyHolder = PaillierHolder(key) if key else NoCipher(settings.modulus_bits)
        self._plaintext_bytes = byte_length(settings.modulus_bits)
        self._tickets = Tickets(party.random("tickets").token(32))
        self._costs = Costs(settings)
        self._turns = Turns(party)

    def terms(self, request: Request[messages.WantTerms]) -> messages.Terms:
        seat, key, width = self._register.seat(request.sender), self._key, self._holder.width
        return messages.Terms(
            n=join([key.n], width) if key else b"",
            h=join([key.h], width) if key else b"",
            pad_secret=self._pad_secret(request.sender),
            start_seed=self._party.random("start", seat.city).token(32),
            city_size=seat.city_size,
            group=seat.group,
        )

    async def operands(self, request: Request[messages.MaskedBatch]) -> Multiplied:
        layout = self._register.admit_trip(request)
        return await self._trip(
            request, None, layout.batch_size, products.operands_size(layout),
            lambda batch: products.MaskedStep(layout, batch).operands(),
        )  # fmt: skip

    async def error_terms(self, request: Request[messages.MaskedErrors]) -> Multiplied:
        rate = request.message.user_rate
        if not MIN_RATE <= rate <= 1:
            raise Invalid("the learning rate is out of range")
        layout = self._register.admit_trip(request)
        return await self._trip(
            request, messages.MaskedBatch, 1, products.error_terms_size(layout),
            lambda seen: products.MaskedStep(layout, seen[:-1]).error_terms(seen[-1], rate),
        )  # fmt: skip

    async def updates(self, request: Request[messages.MaskedProducts]) -> Multiplied:
        layout = self._register.admit_trip(request)
        size = layout.batch_size
        answer = await self._trip(
            request, messages.MaskedErrors, products.products_size(layout),
            products.updates_size(layout),
            lambda seen: products.MaskedStep(layout, seen[:size]).updates(
                seen[size], seen[size + 1 :]
            ),
        )  # fmt: skip
        return Multiplied(b"", answer.ciphertexts)

    async def _trip(
        self,
        request: Request[Any],
        after: type[Trip] | None,
        received: int,
        returned: int,
        compute: Callable[[list[int]], list[int]],
    ) -> Multiplied:
        """`compute` gets all that the batch's trips have brought so far, decrypted."""
        message, holder, width = request.message, self._holder, self._plaintext_bytes
        random = self._party.random("answers").child(request.sender, request.digest)

        def context(trip: type[Trip]) -> bytes:
            batch = f"{request.sender} {message.epoch} {message.batch}"
            return f"{self._party.run.id} {batch} {trip.__name__}".encode()

        earlier = self._tickets.redeem(message.ticket, context(after)) if after else b""
        this_trip = context(type(message))

        def work() -> tuple[list[int], Multiplied]:
            opened = holder.decrypt(holder.decode(message.ciphertexts, received))
            answer = compute(split(earlier, width) + opened)
            return opened, Multiplied(
                self._tickets.issue(earlier + join(opened, width), this_trip),
                holder.encrypt_encoded(answer, random),
            )

        cost = self._costs.trip(received, returned)
        opened, multiplied = await self._turns.offload(request.sender, work, cost)
        self._party.decrypted(request, opened)
        return multiplied

    async def release_pads(self, request: Request[messages.ReleasePads]) -> Ciphertexts:
        """The encrypted negative of the cohort's pads."""
        message, holder = request.message, self._holder
        seat = self._register.admit_release(request)
        secrets = [self._pad_secret(terminal) for terminal in message.cohort]
        context = (self._party.run.id, message.epoch, message.factors)
        size = seat.layout.tour_size(seat.places)
        random = self._party.random("answers").child(request.sender, request.digest)

        sums = await self._turns.offload(
            request.sender,
            lambda: pad_sums(secrets, context, size, holder.modulus),
            self._costs.padding(len(secrets) * size),
        )

        async def encrypt(start: int) -> bytes:
            piece, blinds = sums[start : start + _SLICE], random.child(start)
            return await self._turns.offload(
                request.sender,
                lambda: holder.encrypt_encoded([-total for total in piece], blinds),
                self._costs.serving(0, len(piece)),
            )

        return Ciphertexts(b"".join(await asyncio.gather(*map(encrypt, range(0, size, _SLICE)))))

    async def unpair(self, request: Request[messages.MaskedTotal]) -> Ciphertexts:
        epoch = request.message.epoch
        seat = self._register.closer_seat(request.sender, epoch)
        self._check_count(request, 1, seat.layout.tour_size(seat.places))
        self._register.spend(request, f"unpairing of epoch {epoch}")
        return await self._rearrange(request, _SLICE, seat.layout, products.unpaired, 2 * _SLICE)

    async def columns(self, request: Request[messages.MaskedRows]) -> Ciphertexts:
        purpose = request.message.purpose
        if purpose == "group":
            seat = self._register.closer_seat(request.sender, self._settings.epochs)
        else:
            seat = self._register.seat(request.sender)
        layout = seat.layout
        self._check_count(request, layout.row_size, layout.padded(seat.places))
        self._register.spend(request, f"set of {purpose} columns")
        run = layout.scores_each * layout.row_size
        return await self._rearrange(request, run, layout, _columns, layout.factors)

    async def open(self, request: Request[messages.Open]) -> messages.Opened:
        """The only answer that is not encrypted: one user vector, and one catalogue's scores."""
        seat, what = self._register.seat(request.sender), request.message.what
        layout, most = seat.layout, 1
        if what == "scores":
            most = layout.own_scores_quota(seat.places)
            if self._settings.route == "tour":  # the group's part of a score comes by itself
                most += chunk_count(seat.places, layout.scores_each)
        self._check_count(request, 1, most)
        self._register.spend(request, f"opening of its {what}")
        opened = await self._in_slices(
            request, _SLICE, 0, lambda _, plaintexts: join(plaintexts, self._plaintext_bytes)
        )
        return messages.Opened(opened)

    def _check_count(self, request: Request[Any], unit: int, most: int) -> None:
        count, extra = divmod(len(request.message.ciphertexts), unit * self._holder.width)
        if extra:
            raise Invalid("the ciphertexts are cut short")
        if count > most:
            raise Refused(f"the quota is {most * unit} ciphertexts")

    async def _rearrange(
        self,
        request: Request[Any],
        size: int,
        layout: Layout,
        arrange: Callable[[Layout, Sequence[int]], list[int]],
        returned: int,
    ) -> Ciphertexts:
        holder = self._holder
        random = self._party.random("answers").child(request.sender, request.digest)

        def answer(start: int, plaintexts: list[int]) -> bytes:
            return holder.encrypt_encoded(arrange(layout, plaintexts), random.child(start))

        return Ciphertexts(await self._in_slices(request, size, returned, answer))

    async def _in_slices(
        self,
        request: Request[Any],
        size: int,
        returned: int,
        answer: Callable[[int, list[int]], bytes],
    ) -> bytes:
        """Decrypt `size` ciphertexts at a time, of which `answer` makes `returned` others."""
        holder, data = self._holder, request.message.ciphertexts
        slots_each = 2 * self._settings.factors if returned else 0

        async def one(start: int) -> tuple[list[int], bytes]:
            piece = data[start : start + size * holder.width]
            count = len(piece) // holder.width

            def work() -> tuple[list[int], bytes]:
                opened = holder.decrypt(holder.decode(piece, count))
                return opened, answer(start, opened)

            cost = self._costs.serving(count, returned * count // size, count * slots_each)
            return await self._turns.offload(request.sender, work, cost)

        slices = await asyncio.gather(*map(one, range(0, len(data), size * holder.width)))
        self._party.decrypted(request, [number for opened, _ in slices for number in opened])
        return b"".join(answered for _, answered in slices)

    def _pad_secret(self, terminal: int) -> bytes:
        return self._party.random("pad secrets").child(terminal).token(32)


def _columns(layout: Layout, plaintexts: Sequence[int]) -> list[int]:
    return products.columns(layout, layout.unpack_rows(plaintexts))
