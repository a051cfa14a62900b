"""The model in floating point, written from its equations."""

import numpy as np

from veilmesh.protocols.builtin.cdmf.maths.geography import districts
from veilmesh.protocols.core.randomness import Random

# A scaled error is rounded to 2⁻¹⁶, and these towns multiply that by up to 30.
TOLERANCE = 1e-3


def float_scores(seen, hears):
    """Scores for one city, on the examples that a run drew.

    `hears(epoch, me)` is the terminals whose changes to u reach `me`, itself included.
    """
    models = {me: start(member) for me, member in sorted(seen.members.items())}
    for epoch in sorted(seen.batches):
        changes = {me: learn_epoch(seen, epoch, me, model) for me, model in models.items()}
        for me, (_, u, _) in models.items():
            u += sum(changes[other] for other in hears(epoch, me))
    return {me: (u + v) @ p for me, (p, u, v) in models.items()}


def learn_epoch(seen, epoch, me, model):
    """Updates p and v in place, and returns the change to u."""
    (p, u, v), settings, batches = model, seen.members[me].settings, seen.batches[epoch][me]
    public_rate = settings.public_rate or min(2 / len(seen.members), 0.5)
    private_rate = 0 if settings.sharing == "global" else settings.private_rate
    positives = sum(sum(batch.targets) for batch in batches)
    rate = settings.user_rate or 2.0 ** round(np.log2(0.3 / max(positives, 1)))
    change = np.zeros(u.shape)
    for places, targets in batches:
        q = u[places] + v[places]
        errors = np.array(targets) - q @ p
        gradient = np.outer(errors, p)
        change[places] += public_rate * (gradient - settings.public_penalty * u[places])
        v[places] += private_rate * (gradient - settings.private_penalty * v[places])
        p += rate * (errors @ q - len(places) * settings.user_penalty * p)
    return change


def start(member):
    shape = (member.places, member.settings.factors)
    factors, v = shape[1], np.zeros(shape)
    if member.settings.init == "geo":
        cells = districts(member.city.points, factors)[member.home.visited]
        counts = np.bincount(cells, minlength=factors)
        return counts / np.linalg.norm(counts), np.zeros(shape), v
    candidates = member.home.candidates
    own = 0.1 * member.party.random("start").uniform((1 + len(candidates)) * factors)
    if member.settings.sharing != "global":
        v[candidates] = own[factors:].reshape(-1, factors)
    u = 0.1 * Random(member.terms.start_seed).uniform(v.size).reshape(shape)
    return own[:factors].copy(), u, v


def largest_error(seen, hears):
    expected = float_scores(seen, hears)
    assert max(np.abs(scores).max() for scores in expected.values()) > 0.01
    return max(
        abs(score - expected[me][place])
        for me, scores in seen.scores.items()
        for place, score in scores.items()
    )
