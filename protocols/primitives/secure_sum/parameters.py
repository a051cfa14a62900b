"""The parameters of one sum: how vectors become integers, and their noise and pads."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import KEYSERVERS, Step
from veilmesh.protocols.core.randomness import Random, derive_key
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.privacy.gaussian import LARGEST_SIGMA
from veilmesh.protocols.primitives.secure_sum.proof import LARGEST_CLIP, Shape, bounded_pad
from veilmesh.protocols.primitives.secure_sum.settings import AnySumSettings, Part

LONGEST = 15 << 20  # entries; at 64 bits each, they fit in one message
_FINEST = 1 << 30  # steps in a clipped vector's length; floats then err by far less than a step
_FINEST_PROVED = LARGEST_CLIP // 2  # which leaves room for rounding
_COARSEST = 1 << 12
_ROUNDING_SHARE = 0.02  # the most that rounding may add to the noise
_TAIL = 10  # noise passes this many σ once in 10²³ draws
# Entries under 1e-154 vanish when squared, and so escape the clip. They must round to zero.
_LARGEST_SCALE = 1e100

Words = NDArray[np.unsignedinteger[Any]]


def _rounding(length: int) -> int:
    """More than rounding every entry can add to a vector's length."""
    return math.isqrt(length) // 2 + 2


def _scales(length: int, bound: float, finest: int) -> Iterator[float]:
    """Powers of two, so that whole numbers stay exact. The finest comes first."""
    scale = 2.0 ** math.floor(math.log2(finest / bound))
    while bound * scale >= max(_COARSEST, _rounding(length) / _ROUNDING_SHARE):
        yield scale
        scale /= 2


class SumParameters(Message, frozen=True):
    """The collector proposes them. Every pad depends on them, so all must be told the same."""

    length: Annotated[int, Meta(ge=1, le=LONGEST)]
    bits: Literal[32, 64]
    scale: Annotated[float, Meta(gt=0, le=_LARGEST_SCALE)]  # integer steps in a vector's unit
    clip: Annotated[int, Meta(ge=1, le=2 * _FINEST)]  # no upload, once rounded, is longer
    rho: Annotated[float, Meta(ge=0, le=1e300)]  # the cost of a whole upload; 0 is no noise
    min_cohort: int
    proved: bool = False  # whether each upload proves that it keeps to the clip
    keyservers: Annotated[int, Meta(ge=1, le=len(KEYSERVERS))] = 1  # each adds a pad, and the noise
    collector_adds_noise: bool = False

    @classmethod
    def plan(
        cls, settings: AnySumSettings, length: int, bound: float, *, cohort: int, rho: float = 0.0
    ) -> "SumParameters":
        """The finest parameters for up to `cohort` vectors, clipped to the L2 length `bound`.

        `rho` is this sum's part of what `split_budget` gives for the run's epsilon and delta.
        Uploads are proved unless the settings say no, or delta is too small to pay for it.
        """
        fewest = settings.min_cohort
        if not 1 <= length <= LONGEST:
            raise RunFailed(f"a secure sum takes 1 to {LONGEST:,} entries, not {length:,}")
        if cohort < fewest:
            raise RunFailed(f"a sum needs {fewest} terminals (--min-cohort), and has {cohort}")
        rho, distance = settings.allot(rho)
        servers = settings.keyservers, settings.collector_adds_noise
        forms: list[tuple[Literal[32, 64], bool]] = [(64, True), (32, False), (64, False)]
        for bits, proved in forms[settings.no_proofs :]:
            for scale in _scales(length, bound, _FINEST_PROVED if proved else _FINEST):
                clip = math.ceil(bound * scale) + _rounding(length)
                parameters = cls(length, bits, scale, clip, rho, fewest, proved, *servers)
                if parameters.holds(cohort) and parameters.distance <= distance:
                    return parameters
        raise RunFailed(f"the sum of {cohort:,} uploads and their noise could wrap at 64 bits")

    @property
    def word(self) -> "np.dtype[np.unsignedinteger[Any]]":
        return np.dtype(f"<u{self.bits // 8}")

    @property
    def size(self) -> int:
        """The bytes of one vector."""
        return self.length * self.bits // 8

    @property
    def upload_size(self) -> int:
        return self.size + (self.shape.proof_size if self.proved else 0)

    @property
    def shape(self) -> Shape:
        return Shape.of(self.length, self.clip)

    @property
    def distance(self) -> float:
        """What one upload costs of delta. Without a proof its pad wraps, and hides perfectly."""
        return self.shape.distance if self.proved else 0.0

    @property
    def noise(self) -> int:
        """One server's: the least whole σ with clip² ÷ 2σ² ≤ ρ, which makes the sum ρ-zCDP."""
        if not self.rho:
            return 0
        return math.isqrt(math.ceil(self.clip**2 / (2 * Fraction(self.rho))) - 1) + 1

    @property
    def sigma(self) -> float:
        """The standard deviation of all servers' noise together, in the vector's units."""
        return self._all_noise / self.scale

    @property
    def _all_noise(self) -> float:
        return self.noise * math.sqrt(self.keyservers + self.collector_adds_noise)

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
        if self.noise > LARGEST_SIGMA:
            return False
        return cohort * self.clip + math.ceil(_TAIL * self._all_noise) < 1 << (self.bits - 1)

    def longest_sum(self, cohort: int) -> float:
        """In the vector's units: a length that honest uploads and their noise never pass."""
        return cohort * self.clip / self.scale + self.sigma * (math.sqrt(self.length) + _TAIL)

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
        servers = self.keyservers, self.collector_adds_noise
        if servers != (settings.keyservers, settings.collector_adds_noise):
            raise Refused("the run has other servers for its pads and noise")
        if self.proved and (self.bits != 64 or self.clip > LARGEST_CLIP):
            raise Refused(f"a proof takes 64-bit words, and a clip of at most {LARGEST_CLIP:,}")

    def to_words(self, vector: NDArray[np.float64], norm: float) -> Words:
        """Clip and round a vector whose length is `norm`, to integers no longer than `clip`."""
        room = self.clip - _rounding(self.length)
        steps = vector * (self.scale if norm * self.scale <= room else room / norm)
        return np.rint(steps, out=steps).astype(f"<i{self.bits // 8}").view(self.word)

    def from_words(self, words: Words) -> NDArray[np.float64]:
        return words.view(f"<i{self.bits // 8}").astype(np.float64) / self.scale


SECONDS_A_BYTE = 6e-10  # to draw a pad and add it, for the virtual clock


def pad_key(
    secret: bytes, run: str, step: Step, parameters: SumParameters, question: bytes
) -> bytes:
    """If the terminal and a key server differ on any argument, the sum opens to noise."""
    return derive_key(
        secret, "sum pad", run, int(step.round), step.name, encode(parameters), question
    )


def pad(key: bytes, parameters: SumParameters) -> Words:
    """For the vector, and then for the entries that a proof appends."""
    if parameters.proved:
        return bounded_pad(Random(key), parameters.shape.entries)
    return np.frombuffer(Random(key).token(parameters.size), parameters.word)
