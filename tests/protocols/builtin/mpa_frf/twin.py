"""The vertical forest as someone with both tables would grow it, one node at a time.

It takes the roles' buckets and random draws, and none of their messages, packing or subtraction.
"""

from dataclasses import dataclass

import numpy as np

from veilmesh.peers.tables.cells import typed_features
from veilmesh.protocols.builtin.mpa_frf import tastes
from veilmesh.protocols.builtin.mpa_frf.cells import true_cells
from veilmesh.protocols.builtin.mpa_frf.columns import chosen_columns
from veilmesh.protocols.builtin.mpa_frf.forest.features import Feature, features_of, for_tree
from veilmesh.protocols.builtin.mpa_frf.forest.roster import Roster
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.mechanisms import RandomisedChoice


@dataclass
class Twin:
    roster: Roster
    votes: np.ndarray  # for each shared user who is not labelled
    groups: np.ndarray  # for each of A's users


def twin_of(job):
    def random(name, purpose, round=0):
        return Random.from_seed(job.seed, "terminal", name, purpose, round)

    settings, theirs = job.settings, typed_features(job.partner)
    history = tastes.History.of(job.catalogue, job.table.columns, settings.like)
    rows = {user: row for row, user in enumerate(theirs["user"])}
    shared = np.array([at for at, user in enumerate(history.users) if user in rows], int)
    groups = tastes.cluster_active(history, settings.groups, random("A", "clusters"))
    own = tastes.placing_features(history, random("A", "roster").child("features"))
    roster = Roster.of(groups[shared], own[shared], settings, random("A", "roster"))
    matched = [rows[history.users[at]] for at in shared]
    features = [
        feature.take(matched)
        for feature in features_of(chosen_columns(theirs, settings).values(), settings.buckets)
    ]
    votes = np.zeros((len(shared), settings.groups), int)
    for number in range(settings.vertical_trees if roster.can_learn else 0):
        draws = random("A", "tree", number)
        tree = roster.tree(None, settings, draws)
        if settings.epsilon is None:
            more = for_tree(
                features, len(shared), settings.buckets, random("B", "features", number)
            )
        else:
            noisy = RandomisedChoice(settings.epsilon, settings.buckets).release(
                random("B", "cells"), true_cells(theirs, settings)[matched]
            )
            more = Feature(noisy, is_numeric=False).arranged(settings.buckets, draws)
        everyone = np.arange(len(shared))
        _grow(np.vstack([tree.own, more]), tree.labels, everyone, settings.vertical_depth, votes)
    if roster.can_learn:
        groups[shared] = np.where(groups[shared] < 0, votes.argmax(axis=1), groups[shared])
    return Twin(roster, votes[~roster.labelled], tastes.place_alone(history, groups))


def _grow(columns, labels, users, depth, votes):
    known = users[labels[users] >= 0]
    counts = np.bincount(labels[known], minlength=votes.shape[1])
    best, left = 1e-9, None
    for column in columns if depth else ():
        for last in np.unique(column[known]):
            one = np.bincount(labels[known[column[known] <= last]], minlength=len(counts))
            if 5 <= one.sum() <= len(known) - 5:
                gain = _purity(one) + _purity(counts - one) - _purity(counts)
                if gain > best:
                    best, left = gain, column[users] <= last
    if left is None:
        votes[users] += counts * 2**20 // len(known)
    else:
        _grow(columns, labels, users[left], depth - 1, votes)
        _grow(columns, labels, users[~left], depth - 1, votes)


def _purity(counts):
    return int(counts @ counts) / int(counts.sum())
