"""Counting right guesses, and telling skill from luck."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veilmesh.sim.attacks.base import Control, Curve, Finding, Point
from veilmesh.sim.report.guarantee import at_most, best_guess

RISK = 1e-6  # of a false alarm, in each check
EPSILONS = (0.5, 1.0, 2.0, 4.0)
NO_NOISE = 1e4  # an epsilon that protects nothing


@dataclass(frozen=True)
class Tally:
    right: int
    total: int
    chance: float = 0.5  # the rate of blind guesses

    @classmethod
    def of_coins(cls, evidence: ArrayLike, coins: ArrayLike) -> "Tally":
        """The guess is heads wherever the evidence is positive."""
        right = (np.asarray(evidence) > 0) == np.asarray(coins)
        return cls(int(right.sum()), right.size)

    @classmethod
    def of_rankings(
        cls, rankings: Iterable[tuple[ArrayLike, Collection[int]]], random: np.random.Generator
    ) -> "Tally":
        """From scores and the true set: the guess is as many of the best as that set has."""
        right = total = 0
        expected = 0.0
        for given, truth in rankings:
            scores = np.asarray(given, float)
            best = np.lexsort((random.random(len(scores)), -scores))[: len(truth)]
            right += sum(at in truth for at in best.tolist())
            total += len(truth)
            expected += len(truth) ** 2 / len(scores)
        return cls(right, total, expected / max(total, 1))

    @property
    def rate(self) -> float:
        return self.right / max(self.total, 1)

    @property
    def margin(self) -> float:
        """Half the width of Wilson's 95% interval."""
        z = 1.96
        return z * math.sqrt(self.right * (1 - self.rate) + z**2 / 4) / (self.total + z**2)

    def beats(self, rate: float) -> bool:
        """Whether guesses that are each right at that rate would almost never do so well."""
        return self.right > 0 and bool(special.bdtrc(self.right - 1, self.total, rate) < RISK)

    def could_beat(self, rate: float) -> bool:
        """Whether there were enough guesses for a check to fail. If not, it shows nothing."""
        return replace(self, right=self.total).beats(rate)

    @property
    def beats_chance(self) -> bool:
        return self.beats(self.chance)

    def __str__(self) -> str:
        return f"{self.rate:.0%} of {self.total:,} (chance {self.chance:.0%})"


def coin_bound(epsilon: float) -> float:
    """How often anyone can guess a fair coin that pure differential privacy protects."""
    return float(special.expit(epsilon))


def at_chance(
    name: str, target: str, what: str, tally: Tally, against: str, control: Tally
) -> Finding:
    could_fail = tally.could_beat(tally.chance)
    return Finding(
        name=name,
        target=target,
        expected="chance",
        observed=f"{what}: {tally}",
        holds=not tally.beats_chance,
        control=Control(
            against=against, observed=str(control), succeeded=control.beats_chance and could_fail
        ),
    )


def known_leak(name: str, target: str, what: str, tally: Tally, more: str = "") -> Finding:
    """One that does not show breaks no promise, and is left unproven."""
    unseen = Control(against=target, observed="no better than chance", succeeded=False)
    return Finding(
        name=name,
        target=target,
        expected="succeeds",
        observed=f"{what}: {tally}{more}",
        holds=True,
        known_leak=True,
        control=None if tally.beats_chance else unseen,
    )


def within_bound(
    name: str,
    target: str,
    points: Mapping[float, tuple[Tally, float]],
    control: Tally,
    gaussian_delta: float | None = None,
) -> Finding:
    """`points` has a tally and its bound for each epsilon. The control must pass the lowest.

    With `gaussian_delta`, the bounds are those of Gaussian noise, and the guarantee's is shown too.
    """
    broken = [epsilon for epsilon, (tally, bound) in points.items() if tally.beats(bound)]
    epsilon = broken[0] if broken else max(points)
    tally, bound = points[epsilon]
    lowest = min(bound for _, bound in points.values())
    could_fail = any(tally.could_beat(bound) for tally, bound in points.values())
    looser = {each: best_guess(each, gaussian_delta) for each in points if gaussian_delta}
    limit = f"bound {bound:.1%}"
    if looser:
        limit += f" for Gaussian noise, and {at_most(looser[epsilon])} for any noise"
    return Finding(
        name=name,
        target=target,
        expected="within the bound at each epsilon",
        observed=f"{tally.rate:.1%} of {tally.total:,} at epsilon {epsilon:g}; {limit}",
        holds=not broken,
        control=Control(
            against="no noise",
            observed=str(control),
            succeeded=control.beats(lowest) and could_fail,
        ),
        curve=Curve(
            measure="balanced accuracy",
            chance=tally.chance,
            points=[
                Point(
                    epsilon=epsilon,
                    success=tally.rate,
                    bound=bound,
                    margin=tally.margin,
                    any_noise_bound=looser.get(epsilon),
                )
                for epsilon, (tally, bound) in points.items()
            ],
        ),
    )
