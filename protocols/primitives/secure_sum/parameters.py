"""The parameters of one sum: how vectors become integers, and their noise and pads."""

import math
from fractions import Fraction
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.randomness import Random, derive_key
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.privacy.gaussian import LARGEST_SIGMA
from veilmesh.protocols.primitives.secure_sum.settings import AnySumSettings, Part

LONGEST = 15 << 20  # entries; at 64 bits each, they fit in one message
_FINEST = 1 << 30  # steps in a clipped vector's length; floats then err by far less than a step
_COARSEST = 1 << 12
_ROUNDING_SHARE = 0.02  # the most that rounding may add to the noise
_TAIL = 10  # noise passes this many σ once in 10²³ draws
# Entries under 1e-154 vanish when squared, and so escape the clip. They must round to zero.
_LARGEST_SCALE = 1e100

Words = NDArray[np.unsignedinteger[Any]]


def _rounding(length: int) -> int:
    """More than rounding every entry can add to a vector's length."""
    return math.isqrt(length) // 2 + 2


class SumParameters(Message, frozen=True):
    """The collector proposes them. Every pad depends on them, so all must be told the same."""

    length: Annotated[int, Meta(ge=1, le=LONGEST)]
    bits: Literal[32, 64]
    scale: Annotated[float, Meta(gt=0, le=_LARGEST_SCALE)]  # integer steps in a vector's unit
    clip: Annotated[int, Meta(ge=1, le=2 * _FINEST)]  # no upload, once rounded, is longer
    rho: Annotated[float, Meta(ge=0, le=1e300)]  # the cost of a whole upload; 0 is no noise
    min_cohort: int

    @classmethod
    def plan(
        cls, length: int, bound: float, *, cohort: int, min_cohort: int, rho: float = 0.0
    ) -> "SumParameters":
        """The finest parameters for up to `cohort` vectors, clipped to the L2 length `bound`."""
        if not 1 <= length <= LONGEST:
            raise RunFailed(f"a secure sum takes 1 to {LONGEST:,} entries, not {length:,}")
        if cohort < min_cohort:
            raise RunFailed(f"a sum needs {min_cohort} terminals (--min-cohort), and has {cohort}")
        coarsest = max(_COARSEST, _rounding(length) / _ROUNDING_SHARE)
        widths: tuple[Literal[32, 64], ...] = (32, 64)
        for bits in widths:
            scale = 2.0 ** math.floor(math.log2(_FINEST / bound))  # so whole numbers stay exact
            while bound * scale >= coarsest:
                clip = math.ceil(bound * scale) + _rounding(length)
                parameters = cls(length, bits, scale, clip, rho, min_cohort)
                if parameters.holds(cohort):
                    return parameters
                scale /= 2
        raise RunFailed(f"the sum of {cohort:,} uploads and their noise could wrap at 64 bits")

    @property
    def word(self) -> "np.dtype[np.unsignedinteger[Any]]":
        return np.dtype(f"<u{self.bits // 8}")

    @property
    def size(self) -> int:
        """The bytes of one upload."""
        return self.length * self.bits // 8

    @property
    def noise(self) -> int:
        """The least whole σ with clip² ÷ 2σ² ≤ ρ, which makes the discrete Gaussian ρ-zCDP."""
        if not self.rho:
            return 0
        return math.isqrt(math.ceil(self.clip**2 / (2 * Fraction(self.rho))) - 1) + 1

    @property
    def sigma(self) -> float:
        """The noise's standard deviation, in the vector's units."""
        return self.noise / self.scale

    def cost(self, part: Part | None) -> float:
        """The ρ of a whole upload, or of one such part of the data behind it."""
        return self.rho * self._share(part)

    def priced_for(self, part: Part | None) -> "SumParameters":
        """With the less noise at which one part costs what a whole upload costs now."""
        return replace(self, rho=self.rho / self._share(part))

    def _share(self, part: Part | None) -> float:
        if part is None:
            return 1.0
        # Clipping brings no two vectors further apart, and then each of them is rounded.
        steps = math.ceil(part.sensitivity * self.scale) + 2 * _rounding(self.length)
        return (steps / self.clip) ** 2

    def holds(self, cohort: int) -> bool:
        """Whether the sum cannot wrap, even if every upload is one entry at the clip."""
        noise = self.noise
        return noise <= LARGEST_SIGMA and cohort * self.clip + _TAIL * noise < 1 << (self.bits - 1)

    def longest_sum(self, cohort: int) -> float:
        """In the vector's units: a length that honest uploads and their noise never pass."""
        return (cohort * self.clip + self.noise * (math.sqrt(self.length) + _TAIL)) / self.scale

    def check(self, settings: AnySumSettings) -> None:
        """Refuse parameters that are weaker than the settings which the operator signed."""
        if self.min_cohort < settings.min_cohort:
            raise Refused(f"the run's smallest cohort is {settings.min_cohort}")
        if bool(self.rho) != (settings.epsilon is not None):
            raise Refused(
                "the sum's parameters must carry a cost exactly when the run has an epsilon"
            )
        if self.clip <= _rounding(self.length):
            raise Refused("rounding alone could pass the clip")

    def to_words(self, vector: NDArray[np.float64], norm: float) -> Words:
        """Clip and round a vector whose length is `norm`, to integers no longer than `clip`."""
        room = self.clip - _rounding(self.length)
        steps = vector * (self.scale if norm * self.scale <= room else room / norm)
        return np.rint(steps, out=steps).astype(f"<i{self.bits // 8}").view(self.word)

    def from_words(self, words: Words) -> NDArray[np.float64]:
        return words.view(f"<i{self.bits // 8}").astype(np.float64) / self.scale


SECONDS_A_BYTE = 6e-10  # to draw a pad and add it, for the virtual clock


def pad(secret: bytes, run: str, step: Step, parameters: SumParameters, question: bytes) -> Words:
    """If the terminal and the key server differ on any argument, the sum opens to noise."""
    key = derive_key(
        secret, "sum pad", run, int(step.round), step.name, encode(parameters), question
    )
    return np.frombuffer(Random(key).token(parameters.size), parameters.word)
