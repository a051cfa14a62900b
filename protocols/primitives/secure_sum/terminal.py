"""A terminal's side of secure aggregation: its uploads, and the model that comes back."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from cryptography.hazmat.primitives.poly1305 import Poly1305
from numpy.typing import ArrayLike

from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import KEYSERVERS, Handler, Party, Request, Step, on
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.primitives.privacy.spending import spend
from veilmesh.protocols.primitives.secure_sum import proof
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSecret,
    PadSecretQuery,
    SumQuestion,
    Upload,
)
from veilmesh.protocols.primitives.secure_sum.parameters import (
    SECONDS_A_BYTE,
    SumParameters,
    pad,
    pad_key,
)
from veilmesh.protocols.primitives.secure_sum.settings import NON_FINITE, AnySumSettings

Q = TypeVar("Q", bound=SumQuestion)

_JOINING = Step(0, "pad secret")
_DISTANCE = "sum/distance"
_ANOTHER = "it has made another upload in this round"


def _key(step: Step) -> str:
    return f"sum/{step.round}/{step.name}"


class Uploader:
    """Why an upload is private, whatever the collector asks.

    Only a key server can remove its own pad, once, and only under the parameters that this
    terminal saw. Under those it adds noise for a sensitivity of `clip` at a cost of `rho`. So the
    terminal keeps to `clip`, charges `rho`, and never puts two vectors under one pad. `proof.py`
    says why a proof shows nothing more, and what its pads cost of delta.
    """

    __slots__ = ("_party", "_secrets", "_settings")

    def __init__(self, party: Party, settings: AnySumSettings, secrets: Sequence[bytes]) -> None:
        self._party = party
        self._settings = settings
        self._secrets = secrets

    @classmethod
    async def join(cls, party: Party, settings: AnySumSettings) -> "Uploader":
        # Stored, so that a terminal which restarts after the run's end still reaches its output.
        secrets = party.restore(_JOINING.name, list[bytes])
        if secrets is None:
            secrets = [
                (await party.request(server, _JOINING, PadSecretQuery(), PadSecret)).secret
                for server in KEYSERVERS[: settings.keyservers]
            ]
            party.checkpoint(_JOINING.name, secrets)
        return cls(party, settings, secrets)

    def admit(self, request: Request[Q], length: int) -> None:
        """Refuse the question, or pay for it and bind its step to it. No data has a say.

        `upload` does this too. Call it first if the collector can shape the work on the data:
        a question that is refused afterwards could be timed for free.
        """
        parameters, key = request.message.terms, f"asked {_key(request.step)}"
        parameters.check(self._settings)
        if length != parameters.length:
            raise Refused(f"the sum is of {parameters.length} entries, and it has {length}")
        if (first := self._party.restore(key, bytes)) is None:
            self._charge(parameters)
            self._party.checkpoint(key, request.digest)
        elif first != request.digest:
            raise Refused(_ANOTHER)

    def upload(self, request: Request[Q], vector: ArrayLike) -> Upload:
        """Charge, clip, round, prove and pad. A question that comes again needs the same vector."""
        party, step, parameters = self._party, request.step, request.message.terms
        values = np.asarray(vector, np.float64).ravel()
        self.admit(request, len(values))
        with np.errstate(over="ignore", invalid="ignore"):
            norm = math.sqrt(values @ values)
        is_finite = math.isfinite(norm)
        if not is_finite:  # a refusal would tell the collector about the data
            values, norm = np.zeros_like(values), 0.0
        words = parameters.to_words(values, norm)
        keys = [
            pad_key(secret, party.run.id, step, parameters, request.digest)
            for secret in self._secrets
        ]
        if parameters.proved:
            shape, seed = parameters.shape, party.random(_key(step)).token(proof.SEED_BYTES)
            words = proof.lengthened(shape, words)
            gram = proof.covered_gram(shape, words, keys, seed)
            party.worked(shape.seconds)
        for key in keys:
            words += pad(key, parameters)
        padded, appended = words[: parameters.length].tobytes(), words[parameters.length :]
        # The tag never leaves, and stands in for the upload, which is too large to store.
        tag = Poly1305.generate_tag(party.random(f"tag {_key(step)}").token(32), padded)
        if (first := party.restore(_key(step), bytes)) is None:
            party.checkpoint(_key(step), tag)
            if not is_finite:
                party.count(NON_FINITE, 1)
        elif first != tag:
            raise Refused(_ANOTHER)
        party.worked((2 + len(keys)) * SECONDS_A_BYTE * parameters.size)
        return Upload(padded, seed + appended.tobytes() + gram if parameters.proved else b"")

    def _charge(self, parameters: SumParameters) -> None:
        party, settings = self._party, self._settings
        if not parameters.rho:
            return
        distance = (party.restore(_DISTANCE, float) or 0.0) + parameters.distance
        if distance > settings.pads_delta:
            raise Refused("the pad would pass the part of the run's delta that is kept for pads")
        spend(party, parameters.cost(settings.protected_part))
        party.checkpoint(_DISTANCE, distance)


M = TypeVar("M", bound=Message)
T = TypeVar("T")

_DELIVERED = "delivered"


async def serve_for_model(
    party: Party, kind: type[M], unpack: Callable[[M], T], *handlers: Handler
) -> T | None:
    """Serve until the run ends. Returns the first model that came, unpacked once a host.

    The model meets the user's data only afterwards, so no answer can depend on that meeting.
    """

    def keep(key: str, message: M) -> T:
        model = unpack(message)
        party.public.keep(key, message)
        return model

    def take(request: Request[M]) -> Done:
        if party.restore(_DELIVERED, str) is None:
            key = request.digest.hex()
            party.public.memo(key, lambda: keep(key, request.message))
            party.checkpoint(_DELIVERED, key)
        return Done()

    def reload(key: str) -> T | None:
        message = party.public.fetch(key, kind)
        return None if message is None else unpack(message)

    await party.serve(*handlers, on(kind, "collector", take))
    key = party.restore(_DELIVERED, str)
    return None if key is None else party.public.memo(key, lambda: reload(key))
