"""How good clusters are. AMI and modularity also come with each node left out, in linear time."""

import numpy as np
from scipy import sparse, special

from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.primitives.learning.louvain import collapse
from veilmesh.sim.tasks.uncertainty import Metrics, Score

_NEARLY_ZERO = 1e-9


def agreement(truth: Integers, clusters: Integers) -> Metrics:
    from sklearn import metrics  # slow to import, and a run that fails early never needs it

    ami = float(metrics.adjusted_mutual_info_score(truth, clusters))
    return {
        "ami": Score.jackknife(ami, _ami_without_each(truth, clusters, ami)),
        "ari": Score(float(metrics.adjusted_rand_score(truth, clusters))),
    }


def _ami_without_each(truth: Integers, clusters: Integers, ami: float) -> Floats:
    """The information that chance gives hardly depends on one node, so it is held still."""
    if len(truth) < 2 or ami > 1 - _NEARLY_ZERO:
        return np.full(len(truth), ami)
    truth, clusters = _numbered(truth), _numbered(clusters)
    cells = _numbered(truth * len(truth) + clusters)
    mean = (_entropies(truth) + _entropies(clusters)) / 2
    mutual = 2 * mean - _entropies(cells)
    chance = (mutual[0] - ami * mean[0]) / (1 - ami)
    return _ratio(mutual[1:] - chance, mean[1:] - chance)


def _entropies(labels: Integers) -> Floats:
    """Of all nodes, and then without each."""
    sizes, nodes = np.bincount(labels), len(labels)
    terms = special.xlogy(sizes, sizes)
    without = terms.sum() - (terms - special.xlogy(sizes - 1, sizes - 1))[labels]
    return np.append(np.log(nodes) - terms.sum() / nodes, np.log(nodes - 1) - without / (nodes - 1))


def modularity(arcs: sparse.csr_array, clusters: Integers) -> float:
    """The share of arcs inside clusters, less the share that out- and in-degrees explain."""
    if not arcs.nnz:
        return 0.0
    between = collapse(arcs, clusters)
    total = between.sum()
    return float(between.trace() / total - between.sum(axis=1) @ between.sum(axis=0) / total**2)


def modularity_score(arcs: sparse.csr_array, clusters: Integers) -> Score:
    """A node is left out with all its arcs."""
    clusters = _numbered(clusters)
    members = sparse.eye_array(clusters.max() + 1, format="csr")[clusters]
    to_each, from_each = arcs @ members, arcs.T @ members
    sent, received = arcs.sum(axis=1), arcs.sum(axis=0)
    # What each cluster sends and receives, and how much less without each node.
    sends, receives = sent @ members, received @ members
    less_sent = from_each + sparse.diags_array(sent, dtype=float) @ members
    less_received = to_each + sparse.diags_array(received, dtype=float) @ members
    expected = sends @ receives - less_sent @ receives - less_received @ sends
    expected += less_sent.multiply(less_received).sum(axis=1)
    own_inside = (to_each + from_each).multiply(members).sum(axis=1)
    inside, total = own_inside.sum() / 2 - own_inside, sent.sum() - sent - received
    without_each = _ratio(inside, total) - _ratio(expected, total**2)
    return Score.jackknife(modularity(arcs, clusters), without_each)


def _numbered(labels: Integers) -> Integers:
    return np.unique(labels, return_inverse=True)[1]


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros(len(above)), where=below > _NEARLY_ZERO)
