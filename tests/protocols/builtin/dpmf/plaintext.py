"""dp-mf's two solvers written out plainly, with no network and no noise."""

import numpy as np


def descend(model, ratings, order, settings):
    """The paper's algorithm, one rating at a time. It changes `model`. The scale is 1 to 5."""
    rate, regulariser = settings.rate_and_regulariser
    p, q, own, its = (
        model.users.factors,
        model.items.factors,
        model.users.biases,
        model.items.biases,
    )
    history = []
    for _ in range(settings.epochs):
        targets = [rating for _, _, rating in ratings]
        if settings.perturb == "gradient":
            limit = 4 * settings.clip
            told = [
                np.clip(model.usual + own[u] + its[i] + p[u] @ q[i], 1, 5) for u, i, _ in ratings
            ]
            targets = told + np.clip(np.subtract(targets, told), -limit, limit)
        history.append(targets)
        model.usual = np.mean(history)
        for row in order:
            u, i, _ = ratings[row]
            error = targets[row] - (model.usual + own[u] + its[i] + p[u] @ q[i])
            p[u], q[i] = (
                p[u] + rate * (error * q[i] - regulariser * p[u]),
                q[i] + rate * (error * p[u] - regulariser * q[i]),
            )
            own[u] += rate * (error - regulariser * own[u])
            its[i] += rate * (error - regulariser * its[i])


def alternate(model, ratings, settings):
    """Ridge regression of each user and each item in turn, and last of each user again."""
    model.usual = (sum(rating for _, _, rating in ratings) + 3) / (len(ratings) + 1)

    def fit(own, other, triples, penalty):
        for owner in range(len(own.biases)):
            partners = [b for a, b, _ in triples if a == owner]
            targets = [r - model.usual - other.biases[b] for a, b, r in triples if a == owner]
            features = np.column_stack([np.ones(len(partners)), other.factors[partners]])
            normal = features.T @ features + np.diag([penalty] + [16] * settings.factors)
            own.biases[owner], *own.factors[owner] = np.linalg.solve(normal, features.T @ targets)

    for _ in range(settings.epochs):
        fit(model.users, model.items, ratings, 4)
        fit(model.items, model.users, [(i, u, rating) for u, i, rating in ratings], 6)
    fit(model.users, model.items, ratings, 4)
