"""From the core's reports to weighted links, and the links that degrees alone would explain.

A pair that names each other is far likelier to be real than two one-way reports are, since noise
must strike twice. So mutual and one-way reports are modelled apart, each with its own noise and
degrees. Where both ends report a friendship, a one-way report says nothing at all. Where one end
reports it, that report stands for both.
"""

from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.builtin.clustering import degrees
from veilmesh.protocols.builtin.clustering.noise import Reporters, false_tie_chance, flip_chance
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.primitives.learning.labels import sums


@dataclass(frozen=True)
class Links:
    """Each link once. Degrees explain `left[i] @ right[j]` true links between users i and j."""

    first: Integers
    second: Integers
    real: Floats  # the chance that a link is true, judged by degrees alone
    frequency: Floats  # the chance of seeing a link there, true or false
    left: Floats
    right: Floats
    noise: float  # the chance of a false arc, or of a false friendship
    degree: Floats  # the mean of each user's estimated arcs out and in
    undirected: bool

    @property
    def size(self) -> int:
        return len(self.left)


def find_links(
    tails: Integers, heads: Integers, hint: Floats, epsilon: float, reporters: Reporters
) -> Links:
    """`hint` has an entry for each user, in proportion to a guess at its degree."""
    size, flip = len(hint), flip_chance(epsilon)
    undirected = reporters != "owner"
    false_friend = flip if reporters == "one end" else flip**2
    tails, heads = tails[tails != heads], heads[tails != heads]
    if reporters == "one end":
        tails, heads = np.concatenate([tails, heads]), np.concatenate([heads, tails])
    reported, reverse = np.sort(tails * size + heads), heads * size + tails
    order = np.argsort(reverse)  # searches are far quicker in order
    mutual = np.empty(len(order), np.bool_)
    mutual[order] = reported[np.searchsorted(reported[:-1], reverse[order])] == reverse[order]

    def totals(ends: Integers, false: float, guess: Floats, per_user: int = 1) -> Floats:
        pairs = per_user * (size - 1)
        excess = sums(ends, None, size) - pairs * false
        return degrees.from_totals(excess, pairs * false * (1 - false), guess)

    if not undirected:
        hint = totals(np.concatenate([tails, heads]), flip, hint, per_user=2)
    friends = totals(tails[mutual], false_friend, hint)
    degree = (friends if undirected else hint / 2) / (1 - 2 * flip)
    friends /= np.sqrt(friends.sum())
    once = mutual & (tails < heads)
    kinds = [(tails[once], heads[once], friends, friends, false_friend)]
    left, right = [friends], [friends]
    if not undirected:
        false = flip * (1 - flip)
        sent, received = (totals(ends[~mutual], false, hint) for ends in (tails, heads))
        received /= received.sum()
        kinds.append((tails[~mutual], heads[~mutual], sent, received, false))
        left += [sent, received]
        right += [received, sent]

    true = np.concatenate([out[first] * into[second] for first, second, out, into, _ in kinds])
    noise = np.concatenate([np.full(len(kind[0]), kind[4]) for kind in kinds])
    return Links(
        first=np.concatenate([kind[0] for kind in kinds]),
        second=np.concatenate([kind[1] for kind in kinds]),
        real=true / (true + noise),
        frequency=true + noise,
        left=np.column_stack(left),
        right=np.column_stack(right),
        noise=false_tie_chance(epsilon, reporters),
        degree=degree,
        undirected=undirected,
    )
