"""The paper's walk: labelled gradients go to a few random friends, and on from one of them."""

import asyncio
import io
from collections.abc import Collection

from veilmesh.protocols.builtin.cdmf.maths.layout import chunk_count
from veilmesh.protocols.builtin.cdmf.messages import Hand, Handed, Parcel, Parcels
from veilmesh.protocols.builtin.cdmf.terminal.member import Member
from veilmesh.protocols.builtin.cdmf.terminal.model import Gradient, Vectors
from veilmesh.protocols.core.errors import Invalid, Refused, RunFailed
from veilmesh.protocols.core.party import Request, Step
from veilmesh.protocols.core.records import Done, Record


class _Terminals(Record, frozen=True, kw_only=True):
    """Who was absent at one step, or who handed over parcels, in the order they are stored in."""

    epoch: int
    terminals: list[int]


class Tree:
    def __init__(self, member: Member) -> None:
        self._member = member

    async def hand(self, request: Request[Hand]) -> Handed:
        """Send this terminal's own parcels at step 1, and later those it was chosen to carry."""
        member, epoch, step = self._member, request.message.epoch, request.message.step
        self._check(epoch, step)
        if step == 1:
            parcels = self._own_parcels(epoch)
        else:
            parcels = [parcel for parcel in self._received(epoch, step - 1) if parcel.carry]
        if not parcels:
            return Handed(arrived=True)
        bundles = await self._address(parcels, epoch, step, self._absent(request.message))
        name, allow = Step(epoch, f"parcels {step}"), member.allowances.walking

        async def deliver(friend: int, bundle: list[Parcel]) -> bool:
            try:
                message = Parcels(epoch, step, bundle)
                await member.party.request(friend, name, message, Done, allow=allow)
            except RunFailed:  # a lost friend ends only those walks
                return False
            return True

        arrivals = await asyncio.gather(*(deliver(*addressed) for addressed in bundles.items()))
        return Handed(arrived=all(arrivals))

    def _absent(self, hand: Hand) -> set[int]:
        """The first list stands: with a second, both drawn friends could be made carriers."""
        party, key = self._member.party, f"absent {hand.step}"
        absent = party.restore(key, _Terminals)
        if absent is None or absent.epoch != hand.epoch:
            absent = _Terminals(epoch=hand.epoch, terminals=hand.absent)
            party.checkpoint(key, absent)
        return set(absent.terminals)

    async def _address(
        self, parcels: list[Parcel], epoch: int, step: int, absent: Collection[int]
    ) -> dict[int, list[Parcel]]:
        """Friends are drawn before absences are looked at, so the collector cannot add one."""
        member, cipher = self._member, self._member.cipher
        random = member.party.random("tree", epoch).child(step)

        def work() -> dict[int, list[Parcel]]:
            going = []
            for parcel in parcels:
                order = random.child("friends", parcel.tag).permutation(len(member.friends))
                drawn = [member.friends[index] for index in order[: member.settings.walk_width]]
                if present := [friend for friend in drawn if friend not in absent]:
                    going.append((parcel, present))
            # Keyed by what they cover, so that no restart puts one blind on two gradients.
            stale = b"".join(parcel.gradients for parcel, _ in going)
            zeros = [0] * (len(stale) // cipher.width)
            fresh = cipher.encrypt_encoded(zeros, random.child("blinds", stale))
            refreshed = io.BytesIO(cipher.add_encoded(stale, fresh))
            bundles: dict[int, list[Parcel]] = {}
            for parcel, present in going:
                gradients = refreshed.read(len(parcel.gradients))
                for friend in present:
                    handed = Parcel(parcel.tag, friend == present[0], parcel.places, gradients)
                    bundles.setdefault(friend, []).append(handed)
            return bundles

        count = sum(len(parcel.places) for parcel in parcels)
        return await member.party.offload(work, member.costs.encrypting(count))

    async def take(self, request: Request[Parcels]) -> Done:
        member, message = self._member, request.message
        epoch, step = message.epoch, message.step
        member.check_friend(request.sender)
        self._check(epoch, step)
        batch = member.layout.batch
        if len(message.parcels) > len(member.group) * chunk_count(member.places, batch):
            raise Invalid("more parcels than the whole group can have made")

        def check_parcels() -> None:
            for parcel in message.parcels:
                if len(parcel.places) > batch or any(p >= member.places for p in parcel.places):
                    raise Invalid("a parcel is too large, or names a place outside the city")
                if len(parcel.gradients) != len(parcel.places) * member.cipher.width:
                    raise Invalid(f"expected {len(parcel.places)} ciphertexts in a parcel")
            member.cipher.checked(b"".join(parcel.gradients for parcel in message.parcels), count)

        count = sum(len(parcel.places) for parcel in message.parcels)
        await member.party.offload(check_parcels, member.costs.checking(count))
        member.check_sharing(epoch)
        senders = self._senders(epoch, step)
        if request.sender not in senders:
            member.party.checkpoint(f"parcels {step} {len(senders)}", message.parcels)
            record = _Terminals(epoch=epoch, terminals=[*senders, request.sender])
            member.party.checkpoint(f"senders {step}", record)
        return Done()

    def others_gradients(self, epoch: int) -> list[Vectors]:
        """Each parcel that came once, however often its walk returned here."""
        seen = {parcel.tag for parcel in self._own_parcels(epoch)}
        gradients = []
        for step in range(1, self._member.settings.walk_steps + 1):
            for parcel in self._received(epoch, step):
                if parcel.tag not in seen:
                    seen.add(parcel.tag)
                    gradients.append(Vectors(places=parcel.places, ciphertexts=parcel.gradients))
        return gradients

    def _check(self, epoch: int, step: int) -> None:
        settings = self._member.settings
        if settings.route != "tree" or not 1 <= step <= settings.walk_steps:
            raise Refused(f"this run has no step {step} of a tree walk")
        self._member.check_sharing(epoch)

    def _own_parcels(self, epoch: int) -> list[Parcel]:
        member = self._member
        gradient = member.party.restore("gradient", Gradient)
        assert gradient is not None
        own, size, width = gradient.lanes[0], member.layout.batch, member.cipher.width
        tags = member.party.random("tags", epoch)
        return [
            Parcel(
                tags.token(16),
                True,
                own.places[start : start + size],
                own.ciphertexts[start * width : (start + size) * width],
            )
            for start in range(0, len(own.places), size)
        ]

    def _senders(self, epoch: int, step: int) -> list[int]:
        senders = self._member.party.restore(f"senders {step}", _Terminals)
        return senders.terminals if senders and senders.epoch == epoch else []

    def _received(self, epoch: int, step: int) -> list[Parcel]:
        """In the order of their senders, whatever the order of arrival."""
        senders = self._senders(epoch, step)
        return [
            parcel
            for slot in sorted(range(len(senders)), key=senders.__getitem__)
            for parcel in self._member.party.restore(f"parcels {step} {slot}", list[Parcel]) or ()
        ]
