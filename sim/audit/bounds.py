"""From what the collector saw with and without a fact, to a lower bound on epsilon.

Both arrays have a row for each trial and a column for each number seen. Row i of both was made
with the same keys. That helps to find the event, and no bound needs the two to be independent.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from veilmesh.protocols.core.arrays import Floats

Score = Callable[[Floats], Floats]

RISK = 0.001  # that a bound is above the true epsilon
_MOVED = 5.0  # standard errors by which a column's mean must differ
_CUTS = np.unique(special.expit(np.linspace(-9, 9, 145)))  # quantiles, closer in the tails
_SEARCH_RISK = 1e-6  # so that a rare event is not chosen for its luck


def event_bound(present: Floats, absent: Floats, delta: float, risk: float = RISK) -> float:
    """Choose an event on the first half of the trials, and count it on the second.

    (ε, δ)-privacy gives P(event | one input) ≤ exp(ε) · P(event | the other) + δ for any event.
    """
    half = len(present) // 2
    _, score, cut, swapped = max(
        _events(present[:half], absent[:half], delta), key=lambda event: event[0]
    )
    likely, unlikely = (absent, present) if swapped else (present, absent)
    hits, false_hits = (int((score(side[half:]) >= cut).sum()) for side in (likely, unlikely))
    return float(clopper_pearson(hits, false_hits, len(present) - half, delta, risk))


def clopper_pearson(
    hits: NDArray[np.intp] | int,
    false_hits: NDArray[np.intp] | int,
    trials: int,
    delta: float,
    risk: float,
) -> Floats:
    """ln((lowest true-positive rate − delta) ÷ highest false-positive rate), and at least 0."""

    def lowest_rate(count: NDArray[np.intp] | int) -> Floats:
        rate = special.betaincinv(np.maximum(count, 1), trials - count + 1, risk / 2)
        return np.where(count > 0, rate, 0.0)

    ratio = (lowest_rate(hits) - delta) / (1 - lowest_rate(trials - false_hits))
    bound: Floats = np.log(np.maximum(ratio, 1))
    return bound


def _events(
    present: Floats, absent: Floats, delta: float
) -> Iterator[tuple[float, Score, float, bool]]:
    """For each score and likelier side, the best event `score ≥ cut` and its promise."""
    for plain in _scores(present, absent):
        for score in (plain, _negated(plain)):
            sides = [np.sort(score(side)) for side in (present, absent)]
            cuts = np.unique(np.quantile(np.concatenate(sides), _CUTS, method="nearest"))
            hits = [len(side) - np.searchsorted(side, cuts) for side in sides]
            for swapped in (False, True):
                likely, unlikely = hits[::-1] if swapped else hits
                promise = clopper_pearson(likely, unlikely, len(present), delta, _SEARCH_RISK)
                # Where nothing stands out, the event that was most lopsided is the best guess.
                best = np.lexsort((likely - unlikely, promise))[-1]
                yield float(promise[best]), score, float(cuts[best]), swapped


def _negated(score: Score) -> Score:
    return lambda seen: -score(seen)


def _scores(present: Floats, absent: Floats) -> Iterator[Score]:
    """They know nothing of the mechanism, or of where in an answer the fact should show."""
    gaps = present - absent
    moved = np.flatnonzero(np.abs(gaps.mean(0)) * math.sqrt(len(gaps)) > _MOVED * gaps.std(0))
    present, absent = present[:, moved], absent[:, moved]
    medians = np.sort([np.median(present, axis=0), np.median(absent, axis=0)], axis=0)

    def weighted(low: Floats | float, high: Floats | float) -> Score:
        one, other = present.clip(low, high), absent.clip(low, high)
        spread = one.var(0) + other.var(0)
        weights = (one - other).mean(0) / np.maximum(spread, 1e-12)
        return lambda seen: (seen[:, moved].clip(low, high) * weights).sum(axis=1)

    def column(at: int, read: Score) -> Score:
        return lambda seen: read(seen[:, at])

    yield weighted(-np.inf, np.inf)  # the likelihood ratio under Gaussian noise
    yield weighted(*medians)  # and under Laplace noise or randomised response
    for at in moved.tolist():
        yield column(at, np.asarray)
        yield column(at, _lowest_bit)


def _lowest_bit(values: Floats) -> Floats:
    """The place of each number's last binary 1, by which floating-point noise betrays its input."""
    fractions, exponents = np.frexp(values)
    digits = np.ldexp(fractions, 53).astype(np.int64)
    places: Floats = (exponents + np.frexp(digits & -digits)[1] - 54).astype(np.float64)
    return np.where(digits == 0, 0.0, places)


def gaussian_bound(
    present: Floats, absent: Floats, widths: Sequence[int], delta: float, risk: float = RISK
) -> float:
    """A sharper bound, true if each round adds independent Gaussian noise of one size.

    `widths` are the rounds' numbers of columns. With the same keys the noise cancels, and leaves
    the exact shift. A chi-squared bound on each round's noise then bounds shift ÷ noise from
    below, and that ratio fixes a Gaussian mechanism's epsilon (Balle and Wang, 2018).
    """
    shifts = present - absent
    if not np.allclose(shifts, shifts[0]):  # the noise is not simply added
        return 0.0
    squared, edges = 0.0, np.cumsum(widths)[:-1]
    for shift, seen in zip(np.split(shifts[0], edges), np.split(absent, edges, 1), strict=True):
        freedom = seen.size - len(shift)
        squares = float(np.square(seen - seen.mean(0)).sum())
        if squares:  # a round with no noise is for `event_bound`
            variance = squares / special.chdtri(freedom, 1 - risk / len(widths))
            squared += shift @ shift / variance
    return gaussian_epsilon(math.sqrt(squared), delta)


def gaussian_epsilon(shift: float, delta: float) -> float:
    """The least epsilon that hides a shift of this many standard deviations."""

    def excess(epsilon: float) -> float:
        near, far = shift / 2 - epsilon / shift, -shift / 2 - epsilon / shift
        return float(special.ndtr(near) - math.exp(epsilon + special.log_ndtr(far)) - delta)

    if not shift or excess(0) <= 0:
        return 0.0
    return float(optimize.brentq(excess, 0, shift * (shift / 2 + 40)))
