"""Groups of users with like tastes, as far as A can tell alone."""

import warnings
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Coding
from veilmesh.protocols.builtin.mpa_frf.tastes.history import MOST_SPARSE, History
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions

UNPLACED = -1

_FEW_LIKES = 3
_MOST_FEATURES = 24


def check_enough_active(history: History, groups: int) -> None:
    if (active := int(history.active.sum())) < groups:
        raise InputError(
            f"{groups} groups need as many active users, with a like among more than "
            f"{MOST_SPARSE} items, and there are {active}; lower --groups, or give --method own"
        )


def cluster_active(history: History, groups: int, random: Random) -> Positions:
    """k-means on the attributes of liked items. Group 0 is the largest; the last may be empty."""
    from sklearn.cluster import KMeans  # slow to import, and only A needs it
    from sklearn.exceptions import ConvergenceWarning

    check_enough_active(history, groups)
    tastes = _tastes(history.coding, history.liked)[history.active]
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct tastes than groups
        found = KMeans(groups, n_init=10, random_state=random.bits(32)).fit_predict(tastes)
    by_size = np.argsort(-np.bincount(found, minlength=groups), kind="stable")
    labels = np.full(len(history.users), UNPLACED, np.intp)
    labels[history.active] = np.argsort(by_size)[found]
    return labels


def placing_features(history: History, random: Random) -> Floats:
    """Tastes as a few likes show them, so that active users look like those who are to be placed.

    From all of an active user's likes, a forest would only learn the clustering again.
    """
    few = [
        liked[random.child(user).permutation(len(liked))[:_FEW_LIKES]] if active else liked
        for user, liked, active in zip(history.users, history.liked, history.active, strict=True)
    ]
    tastes = _tastes(history.coding, few)
    most_varied = np.argsort(-tastes.var(axis=0), kind="stable")[:_MOST_FEATURES]
    return tastes[:, np.sort(most_varied)]


def place_alone(history: History, groups: Positions) -> Positions:
    """Give each `UNPLACED` user the group under which their likes are likeliest (naive Bayes)."""
    coding, count = history.coding, int(groups.max()) + 1
    own = coding.counts(history.liked)
    members = [history.active & (groups == group) for group in range(count)]
    counts = np.array([own[chosen].sum(axis=0) for chosen in members]) + 1
    shares = counts / coding.totals(counts)
    with np.errstate(divide="ignore"):  # nobody joins an empty group
        fit = own @ np.log(shares).T + np.log([chosen.sum() for chosen in members])
    return np.where(groups == UNPLACED, fit.argmax(axis=1), groups)


def _tastes(coding: Coding, item_sets: Sequence[Positions]) -> Floats:
    """For each set, the share with each flag or category, and the mean rank of each number."""
    counts = coding.counts(item_sets)
    columns = []
    for attribute, first, blank in zip(
        coding.attributes, coding.starts, coding.blanks, strict=True
    ):
        known = counts[:, first:blank]
        usual = coding.shares[first:blank] + 1e-9  # stands in where a set says nothing
        known = np.where(known.any(axis=1, keepdims=True), known, usual)
        shares = known / known.sum(axis=1, keepdims=True)
        if attribute.kind == "category":
            columns.append(shares / np.sqrt(2))  # two values are then as far apart as yes and no
        else:
            columns.append(shares @ np.linspace(0, 1, blank - first)[:, None])
    return np.hstack(columns)
