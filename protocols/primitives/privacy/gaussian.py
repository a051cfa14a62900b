"""The discrete Gaussian, sampled exactly (Canonne, Kamath and Steinke, 2020).

Every coin is a comparison of uniform integers, so nothing is rounded and no tail is cut.
"""

from collections.abc import Callable

import numpy as np

from veilmesh.protocols.core.arrays import Indices, Integers, Mask
from veilmesh.protocols.core.randomness import Random

LARGEST_SIGMA = 1 << 50  # a draw would then pass 64 bits with probability exp(−4096)
_BATCH = 1 << 16


def discrete_gaussian(random: Random, sigma: int, count: int) -> Integers:
    """Any integer k, with probability exactly proportional to exp(−k² ÷ 2σ²)."""
    if not 1 <= sigma <= LARGEST_SIGMA:
        raise ValueError(f"sigma must be a whole number from 1 to 2^50, not {sigma}")
    batches, left = [np.empty(0, np.int64)], count
    while left:
        candidates = _laplace(random, sigma, min(9 * left // 4 + 16, _BATCH))
        batches.append(candidates[_accepted(random, sigma, candidates)][:left])
        left -= len(batches[-1])
    return np.concatenate(batches)


def _laplace(random: Random, scale: int, tries: int) -> Integers:
    """At most `tries` draws, each k with probability proportional to exp(−|k| ÷ scale)."""
    low = _below(random, scale, tries)
    low = low[_decay(random, np.arange(tries), lambda rows: _chance(random, low[rows], scale))]
    going = np.arange(len(low))
    while len(going := going[_decay(random, going, lambda rows: np.ones(len(rows), np.bool_))]):
        low[going] += scale
    negative = _below(random, 2, len(low)) == 1
    draws: Integers = np.where(negative, -low, low)[~negative | (low > 0)]  # 0 has one sign
    return draws


def _accepted(random: Random, sigma: int, candidates: Integers) -> Mask:
    """True with probability exp(−d² ÷ 2σ²), where d = ||k| − σ|.

    With m > d ÷ σ, that is m² successes at exp(−(d ÷ mσ)² ÷ 2), and d is never squared.
    """
    distance = np.abs(np.abs(candidates) - sigma)
    parts = distance // sigma + 1

    def coin(rows: Indices) -> Mask:
        near, whole = distance[rows], parts[rows] * sigma
        return _chance(random, near, whole) & _chance(random, near, 2 * whole)

    accepted = np.ones(len(candidates), np.bool_)
    going, successes = np.arange(len(candidates)), 0
    while len(going):
        accepted[going] = _decay(random, going, coin)
        successes += 1
        going = going[accepted[going] & (parts[going] ** 2 > successes)]
    return accepted


def _decay(random: Random, rows: Indices, coin: Callable[[Indices], Mask]) -> Mask:
    """For each row, true with probability exp(−p), where its `coin` comes up with p ≤ 1.

    Toss k succeeds with p ÷ k, and the first failure is an odd one with probability exp(−p).
    """
    outcome = np.ones(len(rows), np.bool_)
    going, toss = np.arange(len(rows)), 1
    while len(going := going[coin(rows[going])]):
        outcome[going] = toss % 2 == 0
        toss += 1
        going = going[_below(random, toss, len(going)) == 0]
    return outcome


def _chance(random: Random, numerators: Integers, denominators: Integers | int) -> Mask:
    return _below(random, denominators, len(numerators)) < numerators


def _below(random: Random, bounds: Integers | int, count: int) -> Integers:
    """Exactly uniform below each bound."""
    limits = np.asarray(bounds).astype(np.uint64)
    words = random.words(count)
    values = words % limits
    # A word in the last, incomplete run of `limit` words would favour small values.
    unfair = words - values > ~limits + np.uint64(1)
    drawn: Integers = values.astype(np.int64)
    for row in unfair.nonzero()[0].tolist():
        drawn[row] = random.below(int(np.broadcast_to(limits, count)[row]))
    return drawn
