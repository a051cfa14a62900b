"""Clusters of a faint core: what several Gibbs chains of a planted partition agree on.

Under heavy noise one chain holds a little of the truth and much chance. Each runs cold, so that it
commits to clusters, and the chance cancels when they vote. Cold chains also find clusters in pure
noise, so they count as a signal only if they predict pairs that were hidden from them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering.core import Core
from veilmesh.protocols.builtin.clustering.noise import Reporters
from veilmesh.protocols.builtin.clustering.pairs import Pairs
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.labels import sums

MAX_MEMBERS = 1200  # time and memory grow with their square
CRISP_BELIEF, CRISP_COHESION = 0.9, 0.5  # a split that has both is left alone
CRISP_ONE_END = 0.93  # with one bit for each pair, a split is surer than it is fine
# The gain on held-out pairs, in standard errors: to overrule the split, and to count as a signal.
USEFUL_GAIN, SURE_GAIN = 2.0, 3.5
WARM_GAIN = 4.5  # on less, warm chains melt and the split is the better guess
MELTED_SHARE = 0.9  # of the members in one cluster
MARGIN = 2.0  # standard errors, by which fewer labels must win
LABEL_COUNTS = (2, 4, 8, 16, 48)
# Many tight clusters freeze when cold, before they have found their members.
TIGHT_COHESION, TIGHT_LABELS, WARM_LABELS = 0.7, 16, 32
HELD_OUT = 0.15  # of the pairs
UNFITTED_SWEEPS = 10  # before the cohesion follows the labels
THINNING = 3
MOVING_SHARE = 0.6  # were everyone to move at once, two neighbours could swap for ever
COHESION_RANGE = (0.35, 0.9)
SMALLEST_VOLUME = 0.015
VOTING_STARTS, VOTING_STEPS = 5, 8
FEWEST_MEMBERS = 3
DOUBT = 0.05  # of each belief is left to the prior, so that later answers may overrule it


@dataclass(frozen=True)
class Sampler:
    temperature: float
    prior: float  # of the Dirichlet on the clusters' sizes; the higher, the more even
    chains: int
    sweeps: int


TRIAL = Sampler(temperature=0.65, prior=20, chains=2, sweeps=48)
# A cold chain soon stops moving, so many short ones say more than a few long ones.
COLD = Sampler(temperature=0.5, prior=20, chains=16, sweeps=40)
WARM = Sampler(temperature=1.0, prior=0.5, chains=5, sweeps=90)


class Draw(NamedTuple):
    labels: Integers
    affinity: Floats  # inside each cluster, and last between any two
    cohesion: float


def label_counts(members: int, asked: int) -> list[int]:
    return [asked] if asked else [count for count in LABEL_COUNTS if count <= max(members // 4, 2)]


def may_improve(split: Core, asked: int, reporters: Reporters) -> bool:
    """Not if the split is into two, or crisp, or finer than the chains can be."""
    members, clusters = split.beliefs.shape
    if not FEWEST_MEMBERS < members <= MAX_MEMBERS or not 1 < clusters <= WARM_LABELS:
        return False
    least = CRISP_ONE_END if reporters == "one end" else CRISP_BELIEF
    crisp = split.beliefs.max(axis=1).mean() > least and split.cohesion > CRISP_COHESION
    return asked <= WARM_LABELS and not (split.has_signal and (crisp or clusters == 2))


def improve(split: Core, pairs: Pairs, asked: int, related: float, random: Random) -> Core:
    """The chains' clusters, or else the split. `asked` is the number of clusters, or 0."""
    sampler, labels, gain = _choose(pairs, asked, random.child("trials"))
    if gain < (WARM_GAIN if sampler is WARM else USEFUL_GAIN):
        if split.has_signal or sampler is WARM:
            return split
        labels = split.beliefs.shape[1]  # only a guess is left, and it stays as coarse as it was
    draws = list(_sample(pairs, pairs.kind, sampler, labels, random.child("chains")))
    votes = _vote(draws, pairs.weight, labels)
    if not asked:
        votes = _merge(pairs, votes, related)
    if np.bincount(votes.argmax(axis=1)).max() > MELTED_SHARE * pairs.size:
        return split
    beliefs = (1 - DOUBT) * votes + DOUBT * votes.mean(axis=0)
    cohesion = float(np.mean([draw.cohesion for draw in draws]))
    return Core(split.users, beliefs, cohesion, has_signal=split.has_signal or gain > SURE_GAIN)


def _choose(pairs: Pairs, asked: int, random: Random) -> tuple[Sampler, int, float]:
    """The most labels that predict held-out pairs about as well as the best do.

    Also the trials' mean lead over degrees alone, in standard errors.
    """
    hidden = np.triu(random.uniform(pairs.size**2).reshape(pairs.size, -1) < HELD_OUT, 1)
    shown = np.where(hidden | hidden.T, pairs.blank, pairs.kind)
    first, second = np.nonzero(hidden)
    plain = pairs.log_likelihood(pairs.kind[first, second], np.ones(len(first)))
    best, chosen, cohesion, gains = None, 0, 0.0, []
    for count in label_counts(pairs.size, asked):
        draws = list(_sample(pairs, shown, TRIAL, count, random))
        score = _predict(pairs, draws, first, second)
        if best is None or score.sum() > best.sum():
            best = score
        if _lead(best, score) <= MARGIN:
            chosen, cohesion = count, draws[-1].cohesion / (1 - HELD_OUT)
        gains.append(_lead(score, plain))
    gain = float(np.mean(gains))
    if chosen >= TIGHT_LABELS and cohesion > TIGHT_COHESION:
        return WARM, asked or WARM_LABELS, gain
    return COLD, chosen, gain


def _lead(scores: Floats, others: Floats) -> float:
    """The difference of two totals over the same pairs, in standard errors."""
    return float((scores - others).sum() / (np.linalg.norm(scores - others) + 1e-12))


def _predict(pairs: Pairs, draws: Sequence[Draw], first: Integers, second: Integers) -> Floats:
    """The log-likelihood of each pair. Cold chains are too sure, so their contrast is damped."""
    lift = np.zeros(len(first))
    for labels, affinity, _ in draws:
        own = labels[first]
        lift += (affinity[np.where(own == labels[second], own, -1)] - 1) / len(draws)
    kind = pairs.kind[first, second]
    return max((pairs.log_likelihood(kind, 1 + t * lift) for t in (0.3, 0.6, 0.9)), key=np.sum)


def _sample(
    pairs: Pairs, kind: Integers, sampler: Sampler, count: int, random: Random
) -> Iterator[Draw]:
    """Draws from the second half of each chain. Chains start at random."""
    size, sweeps, everyone = pairs.size, sampler.sweeps, np.arange(pairs.size)
    grid = np.geomspace(1 - COHESION_RANGE[1], min(8 * count, 1 / SMALLEST_VOLUME), 48)
    factors, loadings = pairs.factorise(grid)
    layers = np.column_stack([factors, pairs.excess]).astype(np.float32)
    rows = layers.take(kind, axis=0).reshape(size, -1)

    def total(users: Integers, signs: Floats, labels: Integers) -> Floats:
        order = np.argsort(labels, kind="stable")
        bounds = np.searchsorted(labels[order], np.arange(count + 1))
        moves = sparse.csr_array((signs[order].astype(np.float32), users[order], bounds), shape)
        summed: Floats = (moves @ rows).reshape(count, size, -1)
        return summed

    shape = (count, size)
    for _ in range(sampler.chains):
        labels, cohesion = (random.uniform(size) * count).astype(np.int64), 0.5
        field = total(everyone, np.ones(size), labels)  # each user's layers, over each cluster
        for sweep in range(sweeps):
            volume = sums(labels, pairs.weight, count)
            if sweep > UNFITTED_SWEEPS:
                inside = float(field[labels, everyone, -1].sum()) / pairs.ties
                cohesion = inside / max(1 - float(volume @ volume), 0.05)
                cohesion = min(max(cohesion, COHESION_RANGE[0]), COHESION_RANGE[1])
            affinity = 1 - cohesion + np.append(cohesion / np.maximum(volume, SMALLEST_VOLUME), 0)
            mix = np.zeros((count + 1, layers.shape[1], 1), np.float32)
            for at, loading in enumerate(loadings.T):
                mix[:, at, 0] = np.interp(affinity, grid, loading)
            users = np.flatnonzero(random.uniform(size) < MOVING_SHARE)
            evidence = (field @ (mix[:-1] - mix[-1]))[:, users, 0] / sampler.temperature
            odds = np.exp(evidence - evidence.max(axis=0))
            odds = (odds * (sums(labels, None, count) + sampler.prior)[:, None]).cumsum(axis=0)
            drawn = (odds[:-1] < random.uniform(len(users)) * odds[-1]).sum(axis=0)
            users, drawn = users[drawn != labels[users]], drawn[drawn != labels[users]]
            signs = np.repeat([1.0, -1.0], len(users))
            field += total(np.append(users, users), signs, np.append(drawn, labels[users]))
            labels[users] = drawn
            if sweep >= sweeps // 2 and sweep % THINNING == 0:
                yield Draw(labels.copy(), affinity, cohesion)


def _vote(draws: Sequence[Draw], weight: Floats, count: int) -> Floats:
    """Every sampled cluster votes for the cluster that it overlaps most, until those settle."""
    sampled = np.column_stack([draw.labels + at * count for at, draw in enumerate(draws)])
    bounds = np.arange(len(sampled) + 1) * len(draws)
    member_of = sparse.csr_array(
        (np.ones(sampled.size), sampled.ravel(), bounds), (len(sampled), len(draws) * count)
    )
    volume, one_hot = member_of.T @ weight + 1e-12, np.eye(count)

    def settle(labels: Integers) -> tuple[float, Floats]:
        for _ in range(VOTING_STEPS):
            members = one_hot[labels] * weight[:, None]
            shared = member_of.T @ members
            jaccard = shared / (volume[:, None] + members.sum(axis=0) - shared)
            votes = member_of @ one_hot[jaccard.argmax(axis=1)] / len(draws)
            labels = votes.argmax(axis=1)
        sizes = np.bincount(labels, minlength=count)
        return jaccard.max(axis=1) @ volume, votes[:, sizes >= min(FEWEST_MEMBERS, sizes.max())]

    starts = draws[:: len(draws) // VOTING_STARTS]
    votes = max((settle(draw.labels) for draw in starts), key=lambda found: found[0])[1] + 1e-3
    shares: Floats = votes / votes.sum(axis=1, keepdims=True)
    return shares


def _merge(pairs: Pairs, votes: Floats, related: float) -> Floats:
    """Join clusters that share `related` times the ties that their degrees explain."""
    excess, expected = (votes.T @ of[pairs.kind] @ votes for of in (pairs.excess, pairs.expected))
    join = np.eye(len(excess))
    while join.shape[1] > 2:
        affinity = np.triu(1 + (join.T @ excess @ join) / (join.T @ expected @ join), 1)
        if affinity.max() < related:
            break
        kept, joined = np.unravel_index(affinity.argmax(), affinity.shape)
        join[:, kept] += join[:, joined]
        join = np.delete(join, joined, axis=1)
    merged: Floats = votes @ join
    return merged
