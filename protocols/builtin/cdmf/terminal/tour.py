"""The tour, `cdmf`'s default way to share gradients: a running sum visits a group depth first.

The collector picks one member of a group of friends to start. The token that it sends carries an
encrypted sum over the city's whole catalogue, and lists who has added to it and who was skipped.
Each terminal adds its gradient, with a one-time pad on every entry, and passes the token to a
friend who is not yet listed. With no such friend it hands the token back. Whoever holds the token
when the walk ends has the key server cancel the pads (`closing.py`).

Passing the token is a request that is answered only when the walk backtracks or ends. So nobody
stores a token: after a crash the requests come again and the same walk unfolds, and a terminal
whose friend vanishes still has its own copy to pass on.

What must hold:

- A contribution covers every place and is freshly encrypted, so it shows no visit. Until the
  pads are cancelled, the sum decrypts to noise.
- A terminal hosts one token an attempt. A second, different one is a fork, and ends there.
- Pads are bound to the run, the epoch and the public vectors that were trained on. A terminal on
  other vectors is skipped, or it would turn the total into noise.
- A token that comes back extends the one that was sent.
- The key server cancels pads once a group an epoch, for a cohort that meets the floor
  (`register.py`). The difference of two cohorts' sums could be one user's gradient.
"""

import asyncio
import contextlib

from msgspec.structs import replace

from veilmesh.protocols.builtin.cdmf.messages import AwaitClosed, Backtrack, StartTour, Token
from veilmesh.protocols.builtin.cdmf.terminal.closing import Closing
from veilmesh.protocols.builtin.cdmf.terminal.member import Member
from veilmesh.protocols.builtin.cdmf.terminal.model import Gradient, StoredModel, add_to, entries
from veilmesh.protocols.core.errors import Invalid, Refused, RunFailed
from veilmesh.protocols.core.party import KEYSERVER, Request, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext
from veilmesh.protocols.primitives.crypto.pads import pads


class Tour:
    def __init__(self, member: Member, closing: Closing) -> None:
        self._member, self._closing = member, closing
        self._size = member.layout.tour_size(member.places)
        self._prepared: tuple[int, bytes] | None = None
        self._hosted: dict[tuple[int, int], bytes] = {}  # by epoch and attempt: a token's digest

    async def prepare(self, epoch: int) -> bytes:
        """This terminal's gradient over the whole city: every entry padded and freshly random.

        Made while others still train, since the walk itself is one terminal at a time.
        """
        member, layout, cipher = self._member, self._member.layout, self._member.cipher
        if self._prepared and self._prepared[0] == epoch:
            return self._prepared[1]
        member.check_sharing(epoch)
        gradient = member.party.restore("gradient", Gradient)
        assert gradient is not None
        context = (member.party.run.id, epoch, self._common())
        blinds = member.party.random("contribution", epoch)

        def work() -> bytes:
            padding = pads(member.terms.pad_secret, context, self._size, cipher.modulus)
            changes: dict[int, Ciphertext] = {}
            for lane, vectors in enumerate(gradient.lanes):
                for place, change in entries(cipher, vectors):
                    index, its_lane = divmod(place, layout.lanes)
                    if its_lane == lane:
                        add_to(cipher, changes, index, change)
            return _add_at(cipher, cipher.encrypt_encoded(padding, blinds), changes)

        cost = member.costs.encrypting(self._size) + member.costs.padding(self._size)
        contribution = await member.party.offload(work, cost)
        self._prepared = (epoch, contribution)
        return contribution

    def was_behind(self, epoch: int) -> bool:
        """Whether that epoch's tour found this terminal on older vectors than the group's."""
        return self._member.party.restore("behind", int) == epoch

    def discard(self) -> None:
        self._prepared = None
        self._hosted.clear()

    async def start(self, request: Request[StartTour]) -> Done:
        member, message = self._member, request.message
        self._check(message.epoch)
        member.check_members([member.party.me, *message.absent])
        if self._admit(message.epoch, message.attempt, request.digest):
            total = await self.prepare(message.epoch)
            token = Token(
                message.epoch, message.attempt, self._common(), [member.party.me], message.absent,
                total,
            )  # fmt: skip
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(None) as walk:
                    watch = asyncio.create_task(self._end_once_closed(token, walk))
                    try:
                        if returned := await self._pass_on(token):
                            await self._closing.close(returned)
                    finally:
                        watch.cancel()
        return Done()

    async def _end_once_closed(self, token: Token, walk: asyncio.Timeout) -> None:
        """Word of the end also comes back along the walk, but takes a hop for every terminal."""
        member, step = self._member, Step(token.epoch, f"await closed {token.attempt}")
        with contextlib.suppress(RunFailed):
            await member.party.request(
                KEYSERVER, step, AwaitClosed(token.epoch), Done, allow=member.allowances.walking
            )
            walk.reschedule(0)

    async def visit(self, request: Request[Token]) -> Backtrack:
        member, token, me = self._member, request.message, self._member.party.me
        member.check_friend(request.sender)
        self._check(token.epoch)
        member.check_members([me, *token.added, *token.skipped])
        if not self._admit(token.epoch, token.attempt, request.digest):
            return Backtrack(None)
        if token.factors == self._common():
            token = replace(token, added=[*token.added, me], total=await self._add_own(token))
        else:  # its pads are bound to other vectors, and would turn the total into noise
            token = replace(token, skipped=[*token.skipped, me])
            member.party.checkpoint("behind", token.epoch)
        return Backtrack(await self._pass_on(token))

    def _admit(self, epoch: int, attempt: int, digest: bytes) -> bool:
        """A second, different token is a fork behind a lost terminal. It ends here."""
        return self._hosted.setdefault((epoch, attempt), digest) == digest

    async def _add_own(self, token: Token) -> bytes:
        member, cipher = self._member, self._member.cipher
        own = await self.prepare(token.epoch)

        def work() -> bytes:
            return cipher.add_encoded(cipher.checked(token.total, self._size), own)

        cost = member.costs.checking(self._size) + member.costs.adding(self._size)
        return await member.party.offload(work, cost)

    async def _pass_on(self, token: Token) -> Token | None:
        """Visit each friend not yet seen. Returns the token to backtrack with, if there is one."""
        member, party = self._member, self._member.party
        step, allow = Step(token.epoch, f"token {token.attempt}"), member.allowances.walking
        order = party.random("tour", token.epoch).child(token.attempt)
        seen = {*token.added, *token.skipped}
        for index in order.permutation(len(member.friends)):
            friend = member.friends[index]
            if friend in seen:
                continue
            try:
                back = await party.request(friend, step, token, Backtrack, allow=allow)
                if back.token is None:
                    return None
                await self._check_returned(token, back.token, friend)
                token = back.token
            except RunFailed as error:
                if isinstance(error, Invalid):
                    party.set_aside([friend], "the sums that they handed back were invalid")
                if not member.is_sharing(token.epoch) or self._closing.received(token.epoch):
                    return None
                token = replace(token, skipped=[*token.skipped, friend])
            seen = {*token.added, *token.skipped}
        if seen == member.group and party.me in token.added:
            await self._closing.close(token)
            return None
        return token

    async def _check_returned(self, sent: Token, returned: Token, friend: int) -> None:
        member = self._member
        member.check_members([*returned.added, *returned.skipped])
        earlier = replace(
            returned,
            added=returned.added[: len(sent.added)],
            skipped=returned.skipped[: len(sent.skipped)],
            total=sent.total,
        )
        if earlier != sent or friend not in (*returned.added, *returned.skipped):
            raise Invalid("the token that came back does not extend the one sent")
        await member.party.offload(
            lambda: member.cipher.checked(returned.total, self._size),
            member.costs.checking(self._size),
        )

    def _check(self, epoch: int) -> None:
        if self._member.settings.route != "tour":
            raise Refused("this run has no tour")
        self._member.check_sharing(epoch)

    def _common(self) -> bytes:
        model = self._member.party.restore("model", StoredModel)
        assert model is not None
        return model.common


def _add_at(cipher: Cipher, encoded: bytes, changes: dict[int, Ciphertext]) -> bytes:
    """Adds to a few of many encoded ciphertexts, without decoding the rest."""
    width = cipher.width
    pieces = [encoded[start : start + width] for start in range(0, len(encoded), width)]
    chosen = b"".join([pieces[index] for index in changes])
    sums = cipher.add_encoded(chosen, cipher.encode(changes.values()))
    for at, index in enumerate(changes):
        pieces[index] = sums[at * width : (at + 1) * width]
    return b"".join(pieces)
