"""Terminals that spoil what is learnt: with huge values, with values in range, or with nonsense.

Accomplices push the same way: one shared random sign for each entry.
"""

import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, ClassVar, Literal, TypeVar, cast

import numpy as np
from msgspec.structs import replace

from veilmesh.protocols.builtin.cdmf import messages as cdmf
from veilmesh.protocols.builtin.cdmf.maths.geography import Atlas
from veilmesh.protocols.builtin.cdmf.maths.layout import PUBLIC, Layout
from veilmesh.protocols.builtin.cdmf.terminal.member import cipher_of
from veilmesh.protocols.builtin.cdmf.terminal.model import Gradient, Vectors
from veilmesh.protocols.builtin.dpmf.messages import (
    ErrorsQuery,
    ErrorsReport,
    RatingsQuery,
    RatingsReport,
)
from veilmesh.protocols.builtin.fesog.messages import SparseGradient
from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import Request, Step
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.crypto.packing import SCALE_BITS, SLOTS
from veilmesh.protocols.primitives.privacy.bounded import STEPS
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion, Upload
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader
from veilmesh.sim.adversaries.base import Adversary, Honest
from veilmesh.sim.adversaries.spoiling import HUGE, slanted, spoilt

T = TypeVar("T")

TARGETS = (
    "cdmf",
    "dp-mf",
    "dp-bias",
    "dp-cooccurrence",
    "fesog",
    "mirec",
    "dp-places",
    "dp-transitions",
)
SUM_SHARE = 0.4  # of the longest sum that a whole honest cohort could give, where nothing is proved
PLACE_SHIFT = 0.5  # in each factor of each place; an honest one stays under about 1


def _is_plugin(protocol: Protocol[Any]) -> bool:
    return not protocol.terminal.startswith("veilmesh.")


class Poison(Adversary):
    """Values far out of range."""

    dose: ClassVar[Literal["huge", "subtle", "invalid"]] = "huge"

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        if protocol.name not in TARGETS and not _is_plugin(protocol):
            return f"it poisons {', '.join(TARGETS)}, and protocols in other packages"
        if protocol.name == "cdmf" and settings.route is None:
            return "with these settings no gradient is shared"
        if protocol.name == "cdmf" and settings.plaintext and cls.dose == "invalid":
            return "with --plaintext there are no ciphertexts"
        return None

    def rows(self, rows: Rows) -> Rows:
        self._rows, self._has_false_rows = rows, False
        protocol, run = self.context.session.protocol, self.party.run
        if self.dose != "subtle" or not _is_plugin(protocol):
            return rows
        known = run.users if protocol.needs_whole_roster(run.friends) else ()
        random = self.context.secret.child("rows")
        false = slanted(rows, protocol, self.settings, self.catalogue, known, random)
        if any(list(false[name]) != list(rows[name]) for name in rows):
            self._has_false_rows = True
            self.did("devices given false rows")
        return false

    async def play(self, honest: Callable[[], Awaitable[object]]) -> object:
        """What a liar makes of its own false rows is no damage to anyone, so it is not scored."""
        output = await honest()
        return None if self._has_false_rows else output

    def say(self, to: Sequence[int], step: Step, message: Message) -> Message:
        return self._any_message(message)

    async def answer(self, request: Request[Any], honest: Honest) -> Message:
        question = request.message
        if isinstance(question, RatingsQuery | ErrorsQuery):
            answer: Message = self._ratings(question)
        elif isinstance(question, SumQuestion) and question.terms.proved and self.dose == "subtle":
            uploader = await Uploader.join(self.party, self.settings)
            answer = uploader.upload(request, HUGE * self._signs(question.terms.length))
        else:
            answer = await honest(request)
            if isinstance(question, SumQuestion) and isinstance(answer, Upload):
                answer = self._upload(answer, question.terms)
            elif isinstance(answer, SparseGradient) and answer.values:
                answer = self._sparse_gradient(answer)
            else:
                return self._any_message(answer)
        self.did("poisoned answers")
        return answer

    def restore(self, key: str, kind: type[T]) -> T | None:
        """cdmf's honest code shares whichever gradient it finds stored, on either walk."""
        stored: T | None = self.party.restore(key, kind)
        if not isinstance(stored, Gradient):
            return stored
        self.did("poisoned gradients taken up")
        return cast(T, self._encrypted_gradient())

    def _any_message(self, message: Message) -> Message:
        if self.dose == "subtle" or not _is_plugin(self.context.session.protocol):
            return message
        random = self.context.secret.child("message")
        false = spoilt(message, random, invalid=self.dose == "invalid")
        if encode(false) != encode(message):
            self.did("poisoned messages")
        return false

    def _signs(self, count: int) -> Integers:
        return np.where(self.context.secret.child("signs").uniform(count) < 0.5, -1, 1)

    def _upload(self, upload: Upload, terms: SumParameters) -> Upload:
        """A pad hides a vector, and does nothing to stop its owner adding to it."""
        if self.dose == "invalid":
            return replace(upload, padded=upload.padded[:-1])
        if self.dose == "huge":
            added = np.frombuffer(self.party.random("poison").token(terms.size), terms.word)
        else:
            each = SUM_SHARE * len(self.party.run.users) / len(self.context.accomplices)
            size = round(each * terms.clip / math.sqrt(terms.length))
            added = (size * self._signs(terms.length)).astype(terms.word)
        return replace(upload, padded=(np.frombuffer(upload.padded, terms.word) + added).tobytes())

    def _ratings(self, question: RatingsQuery | ErrorsQuery) -> RatingsReport | ErrorsReport:
        """Every item of the catalogue, each at one end of the scale."""
        items = list(range(len(self.catalogue.items)))
        top = int(HUGE) if self.dose == "huge" else STEPS
        values = np.where(self._signs(len(items)) > 0, top, 0).tolist()
        if isinstance(question, ErrorsQuery):
            return ErrorsReport(values)
        if self.dose == "invalid":
            items = [item + 1 for item in items]
        return RatingsReport(items, values if self.settings.perturb == "input" else [])

    def _sparse_gradient(self, honest: SparseGradient) -> SparseGradient:
        size = {"huge": HUGE, "subtle": self.settings.bound, "invalid": math.nan}[self.dose]
        uphill = -size * np.sign(np.frombuffer(honest.values, "<f4"))
        return replace(honest, values=uphill.astype("<f4").tobytes())

    def _encrypted_gradient(self) -> Gradient:
        """A change to every place in the city."""
        terms = self.party.restore("terms", cdmf.Terms)
        assert terms is not None
        layout, cipher = Layout(self.settings, terms.city_size), cipher_of(self.settings, terms)
        atlas = self.party.public.memo("atlas", lambda: Atlas(self.catalogue))
        city = atlas.cities[atlas.home(self._rows.get("item", ()), None).city]
        places = list(range(len(city.items)))
        size = HUGE if self.dose == "huge" else PLACE_SHIFT / len(self.context.accomplices)
        fixed = round(math.ldexp(size / layout.gains[PUBLIC], SCALE_BITS))
        signs = self._signs(len(places) * layout.factors).reshape(len(places), -1).tolist()
        changes = [SLOTS.pack([fixed * sign for sign in row]) for row in signs]

        def in_lane(lane: int) -> Vectors:
            ciphertexts = [cipher.embed(layout.in_lane(change, lane)) for change in changes]
            if self.dose == "invalid":  # zero encrypts nothing, and wipes out any sum that it joins
                ciphertexts = [0] * len(places)
            return Vectors(places=places, ciphertexts=cipher.encode(ciphertexts))

        return Gradient(lanes=[in_lane(lane) for lane in range(layout.public_lanes)])


class SubtlePoison(Poison):
    """Values that no check can tell from honest ones."""

    dose = "subtle"


class InvalidPoison(Poison):
    """False ciphertexts, unknown items, NaN, and uploads of the wrong size."""

    dose = "invalid"
