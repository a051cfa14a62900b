"""The whole catalogue, ranked for a batch of users."""

from collections.abc import Sequence

import numpy as np

from veilmesh.protocols.builtin.mirec.maths.history import User
from veilmesh.protocols.builtin.mirec.maths.learning import Learner
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Interests, Items
from veilmesh.protocols.core.ratings import best_unseen


def validate(learner: Learner, users: Sequence[User]) -> Floats:
    """How many have a validation item, and the sums of their HR@5 and NDCG@10."""
    held = [(user.training, user.validation) for user in users if user.validation is not None]
    scores = learner.scores(learner.interests([history for history, _ in held]))
    totals = np.zeros(3)
    for own, (history, item) in zip(scores, held, strict=True):
        own[history.seen] = -np.inf
        ahead = np.count_nonzero(own[:item] >= own[item]) + np.count_nonzero(own[item:] > own[item])
        totals += np.array([1, ahead < 5, (ahead < 10) / np.log2(ahead + 2)])
    return totals


def recommend(
    learner: Learner, users: Sequence[User], catalogue: Items, top: int
) -> list[Interests]:
    interests = learner.interests([user.whole for user in users])
    return [
        Interests(
            items=best_unseen(scores.astype(np.float64), user.whole.seen, top, catalogue),
            interests=own.tolist(),
        )
        for user, own, scores in zip(users, interests, learner.scores(interests), strict=True)
    ]
