"""The Gaussian mechanism for one terminal's vector."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.gaussian import discrete_gaussian

_STEP_BITS = 26  # the clip is at least 2^26 steps long, so truncation costs next to nothing
_RHOS = (1e-12, 1e12)  # between these, σ is a whole number that the sampler can draw
_CLIPS = (1e-50, 1e50)


class GaussianNoise:
    """Hides a vector, against a vector of zeros, at a cost of `rho` in zCDP.

    Why it is private. The vector is scaled down to the L2 length `clip` if it is longer, and each
    entry is cut towards zero to a whole number of steps, which cannot lengthen it. One more step
    covers the error of floats. Each entry then gets exact discrete Gaussian noise with
    length² ÷ 2σ² ≤ ρ. A step is a power of two, so the floats that result show nothing more.
    """

    def __init__(self, rho: float, clip: float) -> None:
        for name, value, (least, most) in (("rho", rho, _RHOS), ("clip", clip, _CLIPS)):
            if not least <= value <= most:
                raise Refused(f"{name} must be from {least:g} to {most:g}, not {value}")
        self.rho, self._clip = rho, clip
        self._scale = 2.0 ** math.ceil(_STEP_BITS - math.log2(clip))
        longest = math.ceil(clip * self._scale) + 1
        self._noise = math.isqrt(math.ceil(longest**2 / (2 * Fraction(rho))) - 1) + 1
        self.sigma = self._noise / self._scale

    def release(self, random: Random, vector: ArrayLike) -> Floats:
        """A vector with NaN, or of infinite length, counts as zeros: an error would be telling."""
        values = np.asarray(vector, np.float64).ravel()
        with np.errstate(over="ignore", invalid="ignore"):
            norm = math.sqrt(np.square(values).sum())
        if not math.isfinite(norm):
            values, norm = np.zeros_like(values), 0.0
        steps = (values * (self._scale * self._clip / max(norm, self._clip))).astype(np.int64)
        noised: Floats = (steps + discrete_gaussian(random, self._noise, len(steps))) / self._scale
        return noised
