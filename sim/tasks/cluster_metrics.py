"""How good clusters are. AMI and modularity also come with each node left out, in linear time."""

import math

import numpy as np
from scipy import sparse

from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.primitives.learning.louvain import collapse
from veilmesh.sim.tasks.uncertainty import Metrics, Score

_NEARLY_ZERO = 1e-9


def agreement(truth: Integers, clusters: Integers) -> Metrics:
    """scikit-learn's AMI and ARI. To import them would be a third of a small run's CPU time."""
    truth, clusters = _numbered(truth), _numbered(clusters)
    cells = np.unique(truth * len(truth) + clusters, return_counts=True)[1]
    rows, columns = np.bincount(truth), np.bincount(clusters)
    if len(cells) == len(rows) == len(columns):
        ami = ari = 1.0
    elif min(len(rows), len(columns)) == 1:
        ami = ari = 0.0
    else:
        ami, ari = _ami(cells, rows, columns), _ari(cells, rows, columns)
    return {"ami": Score.jackknife(ami, _ami_without_each(truth, clusters, ami)), "ari": Score(ari)}


def _ari(*tables: Integers) -> float:
    both, in_row, in_column = (int(sizes @ (sizes - 1)) for sizes in tables)
    pairs = int(tables[0].sum() * (tables[0].sum() - 1))
    chance = in_row * in_column
    return 2 * (both * pairs - chance) / ((in_row + in_column) * pairs - 2 * chance)


def _ami(cells: Integers, rows: Integers, columns: Integers) -> float:
    joint, *own = (-_x_log_x(sizes / sizes.sum()).sum() for sizes in (cells, rows, columns))
    chance = _information_by_chance(rows, columns)
    return float((sum(own) - joint - chance) / (sum(own) / 2 - chance))


def _information_by_chance(rows: Integers, columns: Integers) -> float:
    """The mean mutual information of shuffled labels, under which each cell is hypergeometric."""
    nodes, total = int(rows.sum()), 0.0
    log_factorial = np.fromiter(map(math.lgamma, range(1, nodes + 2)), np.float64)
    widths, times = np.unique(columns, return_counts=True)
    for height, repeats in zip(*np.unique(rows, return_counts=True), strict=True):
        mean = height * widths / nodes
        reach = 10 * np.sqrt(mean) + 30  # further out lies a probability under 10⁻¹⁹
        least = np.maximum(mean - reach, np.maximum(height + widths - nodes, 1)).astype(np.int64)
        spans = np.minimum(mean + reach, np.minimum(height, widths)).astype(np.int64) - least + 1
        column = np.repeat(np.arange(len(widths)), spans)
        width = widths[column]
        cell = np.arange(len(column)) + (least + spans - np.cumsum(spans))[column]
        above = (height, width, nodes - height, nodes - width)
        below = (nodes, cell, height - cell, width - cell, nodes - height - width + cell)
        log_chance = sum(log_factorial[n] for n in above) - sum(log_factorial[n] for n in below)
        information = cell / nodes * np.log(cell / mean[column])
        total += repeats * (times[column] * information) @ np.exp(log_chance)
    return total


def _ami_without_each(truth: Integers, clusters: Integers, ami: float) -> Floats:
    """The information that chance gives hardly depends on one node, so it is held still."""
    if len(truth) < 2 or ami > 1 - _NEARLY_ZERO:
        return np.full(len(truth), ami)
    cells = _numbered(truth * len(truth) + clusters)
    mean = (_entropies(truth) + _entropies(clusters)) / 2
    mutual = 2 * mean - _entropies(cells)
    chance = (mutual[0] - ami * mean[0]) / (1 - ami)
    return _ratio(mutual[1:] - chance, mean[1:] - chance)


def _entropies(labels: Integers) -> Floats:
    """Of all nodes, and then without each."""
    sizes, nodes = np.bincount(labels), len(labels)
    terms = _x_log_x(sizes)
    without = terms.sum() - (terms - _x_log_x(sizes - 1))[labels]
    return np.append(np.log(nodes) - terms.sum() / nodes, np.log(nodes - 1) - without / (nodes - 1))


def _x_log_x(values: Floats | Integers) -> Floats:
    found: Floats = np.multiply(values, np.log(np.where(values > 0, values, 1.0)))
    return found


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
