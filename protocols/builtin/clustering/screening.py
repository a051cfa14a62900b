"""Which answers to believe. Each test leaves honest answers, and so the clusters, as they were.

A terminal writes its own row, but others write its column. To steer honest users, liars must name
the same ones, and they cannot make those users answer. That is what gives them away.
"""

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering.core import Core
from veilmesh.protocols.builtin.clustering.noise import count_rate
from veilmesh.protocols.builtin.clustering.queries import Arcs
from veilmesh.protocols.core.arrays import Floats, Integers, Mask
from veilmesh.protocols.primitives.learning.labels import sums

PASSES = 4  # loud liars hide quiet ones until they are taken out
MOST_COMPARED = 1000  # the most lopsided rows; bounds the square arrays
# In standard deviations of arcs sent less arcs received.
LOPSIDED = 1.0  # from which a row has no say in who is popular
FLAGRANT = 4.0  # from which it is suspect, like others or not
UNEVENNESS = 0.1  # honest arcs out and in differ by this share of their sum, besides chance
ALIKE = 4.0  # standard deviations of overlap, from which two rows are alike
LOUD = 2.0  # overlap with all the rows that are alike, over the length of a usual row
ANSWERED = 0.15  # arcs that come back for each that overlaps; a community returns far more
FEWEST = 3  # suspects; any real graph has an odd row or two, and they steer nothing
LOYAL = 0.5  # of the core's cohesion, from which a row keeps to one cluster as honest ones do
BACKED = 0.3  # of the arcs into the core that a claimed degree promises, at the least
TRIMMED = 0.2  # of the degrees at either end
COUNT_REACH = 3  # times its own degree, and twelve times the noise, is too much for a count
NOISE_REACH = 12
# Real graphs have odd users too, so these are left in up to a share of the true arcs.
TOLERATED = 0.1  # flagrant rows, and boasts
TOLERATED_COUNTS = 0.25  # a wave can be small


def mean_degree(noisy: Floats) -> float:
    """The mean, unless it is far from a trimmed mean, which a few wild claims hardly move."""
    if not len(noisy):
        return 0.0
    cut = int(TRIMMED * len(noisy))
    trimmed = float(np.sort(noisy)[cut : len(noisy) - cut].mean())
    mean = float(noisy.mean())
    chance = 5 * float(np.median(np.abs(noisy - trimmed))) / len(noisy) ** 0.5
    # Hubs lift an honest mean above the trimmed one, and only noise takes it below.
    return mean if trimmed - chance <= mean <= 2 * max(trimmed, 0) + chance else trimmed


def boasts(arcs: Arcs, degree: Floats) -> Mask:
    """For each who answered: whether its row is far too short for the degree that it claimed."""
    columns = len(arcs.columns)
    false = arcs.false_chance * columns
    most = sums(arcs.tails, None, len(arcs.users)) - false + FLAGRANT * np.sqrt(false + 1)
    # What it would report, were the core no more popular than most.
    promised = degree[arcs.users] * arcs.coverage * columns / len(degree)
    unbacked: Mask = most < BACKED * promised
    matters = degree[arcs.users[unbacked]].sum() > TOLERATED * degree.sum()
    return unbacked if matters else np.zeros_like(unbacked)


def credible_counts(counts: Floats, degree: Floats, epsilon: float) -> Mask:
    """The rows that may bear on other users. Every row still places its own sender."""
    noise = NOISE_REACH / count_rate(epsilon)
    wild = (counts.max(axis=1) > COUNT_REACH * degree + noise) | (counts.min(axis=1) < -noise)
    matters = np.abs(counts[wild]).sum() > TOLERATED_COUNTS * degree.sum()
    credible: Mask = ~(wild & matters)
    return credible


def suspects(arcs: Arcs, undirected: bool, cleared: Mask | None = None) -> Mask:
    """For each who answered: whether its row looks made up. The `cleared` never do."""
    size = len(arcs.users)
    tails, heads = arcs.among_answerers()
    named = sparse.csr_array((np.ones(len(tails), np.float32), (tails, heads)), (size, size))
    one_way = (named - named.T).maximum(0)  # a clique of liars gains nothing from itself
    lengths = np.diff(named.indptr)
    excess = lengths - arcs.false_chance * size
    found = np.zeros(size, np.bool_)
    open_to_doubt = ~(found if cleared is None else cleared)
    for _ in range(PASSES if size else 0):
        kept = np.flatnonzero(~found)
        rest = one_way[kept][:, kept]
        surplus = _surplus(rest, 0.0 if undirected else UNEVENNESS)
        caught = open_to_doubt[kept] & (surplus > FLAGRANT)
        caught &= excess[kept[caught]].sum() > TOLERATED * excess[kept].sum()
        order = np.argsort(-surplus, kind="stable")
        compared = order[open_to_doubt[kept[order]]][:MOST_COMPARED]
        popularity = (surplus < LOPSIDED) @ rest
        caught[compared] |= _in_chorus(rest, compared, popularity, float(np.median(lengths)) + 1)
        if not caught.any():
            break
        found[kept[caught]] = True
    return found if np.count_nonzero(found) >= FEWEST else np.zeros_like(found)


def _surplus(one_way: sparse.csr_array, unevenness: float) -> Floats:
    sent, received = one_way.sum(axis=1, dtype=np.float64), one_way.sum(axis=0, dtype=np.float64)
    both = sent + received
    surplus: Floats = (sent - received) / np.sqrt(1 + both + (unevenness * both) ** 2)
    return surplus


def _in_chorus(
    one_way: sparse.csr_array, users: Integers, popularity: Floats, usual_row: float
) -> Mask:
    """Whether each of `users` names much the same people as others of them, with no reply."""
    size = one_way.shape[0]
    rows, columns = one_way[users], one_way[:, users].T
    # Noise and popularity make any two rows overlap, so both directions are projected out.
    common = np.linalg.qr(np.column_stack([np.ones(size), popularity]))[0]
    overlap = (rows @ rows.T).toarray() - (rows @ common) @ (rows @ common).T
    replies = (rows @ columns.T).toarray() - (rows @ common) @ (columns @ common).T
    length = np.diag(overlap).clip(0)
    alike = overlap > ALIKE * np.sqrt(np.outer(length, length) / size + 1)
    np.fill_diagonal(alike, False)
    chorus = (overlap * alike).sum(axis=1)
    answer = ((replies + replies.T) / 2 * alike).sum(axis=1)
    in_chorus: Mask = (chorus > LOUD * usual_row) & (answer < ANSWERED * chorus)
    return in_chorus


def loyal(arcs: Arcs, others: Core) -> Mask:
    """For each who answered: whether its arcs keep to one of the clusters that `others` form.

    Honest users who send much and receive little do, and a liar who does steers nobody away.
    """
    size, flip = len(arcs.users), arcs.false_chance
    if not others.has_signal or others.beliefs.shape[1] < 2:
        return np.zeros(size, np.bool_)
    members = np.searchsorted(arcs.users, others.users)
    cluster = np.full(size, -1)
    cluster[members] = others.beliefs.argmax(axis=1)
    clusters = others.beliefs.shape[1]
    tails, heads = arcs.among_answerers()
    tails, into = tails[cluster[heads] >= 0], cluster[heads][cluster[heads] >= 0]
    sent = sums(tails * clusters + into, None, size * clusters).reshape(size, clusters)
    sent -= flip * sums(cluster[members], None, clusters)
    volume = sent[members].sum(axis=0).clip(1e-9)
    volume /= volume.sum()
    total = sent.sum(axis=1, keepdims=True).clip(1)
    kept = (sent / total - volume) / (1 - volume).clip(0.1)
    keeps_to_one: Mask = kept.max(axis=1) > LOYAL * others.cohesion
    return keeps_to_one
