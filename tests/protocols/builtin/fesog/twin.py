"""Both methods in one process and in clear, written from the paper's equations.

It shares only the seeded draws with the product: the start, the cohorts and the pseudo-items.
"""

import numpy as np
import torch

from veilmesh.protocols.builtin.fesog.paper.terminal import pseudo_items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.arrays import normal


def represent(weights, own, friends, items):
    """Equations 1 to 8. Returns e* and the share of the user's own embedding."""
    d = len(own)
    w1, w2, wh = weights[: 3 * d * d].reshape(3, d, d)
    a, b, c = weights[3 * d * d : -3 * d].reshape(3, 2 * d)
    v_self, v_friends, v_items = weights[-3 * d :].reshape(3, d)
    relations = [(own, v_self)]
    for others, w, attention, v in ((friends, w1, a, v_friends), (items, w2, b, v_items)):
        if len(others):
            pairs = torch.cat([(w @ own).expand(len(others), d), others @ w.T], dim=1)
            scores = torch.nn.functional.leaky_relu(pairs @ attention, 0.2)
            relations.append((scores.softmax(0) @ (others @ wh.T), v))
    shares = torch.stack([c @ torch.cat(relation) for relation in relations]).softmax(0)
    return sum(share * h for share, (h, _) in zip(shares, relations, strict=True)), shares[0]


def cohorts(seed, users, epochs, rounds_an_epoch):
    for epoch in range(epochs):
        order = Random.from_seed(seed, "collector", "", "cohorts", epoch).permutation(users)
        yield from np.array_split(order, rounds_an_epoch)


def start(seed):
    return Random.from_seed(seed, "collector", "", "start", 0)


def secure(village, settings, seed):
    """Every user's prediction for every item, on a scale of 1 to 5."""
    d, users, everything = settings.factors, len(village.users), len(village.catalogue.items)
    raters = np.bincount([item for own in village.ratings for item in own], minlength=everything)
    popular = [i for i in np.argsort(-raters, kind="stable") if raters[i] >= settings.min_raters]
    biased = sorted(popular[: settings.max_items])
    embedded = sorted(popular[: min(settings.max_items, settings.max_embeddings)])
    sizes = [1, 3 * d * d + 9 * d, len(biased) + 1, len(embedded) * d]
    parts = [
        part.clone() for part in torch.tensor(0.05 * normal(start(seed), sum(sizes))).split(sizes)
    ]
    parts[0][:] = np.mean([np.mean(list(own.values())) for own in village.ratings if own]) - 3
    parts[2][:] = 0
    mean, network, biases, embeddings = (part.requires_grad_() for part in parts)
    bias_of = [biased.index(item) if item in biased else -1 for item in range(everything)]
    held = {}

    def fit(user, known):
        table = torch.zeros(everything, d, dtype=torch.float64)
        table[embedded] = embeddings.reshape(-1, d)
        items = list(village.ratings[user])
        friends = [known[other] for other in village.friends[user] if other in known]
        friends = [friend * 2 / friend.norm().clamp(min=2) for friend in friends]
        own = known.get(user, torch.zeros(d, dtype=torch.float64))
        friends = torch.stack(friends) if friends and settings.max_friends else []
        mixed, share = represent(network, own, friends, table[[i for i in items if i in embedded]])
        targets = torch.tensor(list(village.ratings[user].values()), dtype=torch.float64) - 3
        with torch.no_grad():
            left = targets - (mean + biases[bias_of] + table @ (mixed - share * own))[items]
            design = torch.cat([table[items], torch.ones(len(items), 1)], dim=1)
            penalty = torch.diag(torch.tensor([settings.user_penalty] * d + [5.0]))
            solved = torch.linalg.solve(design.T @ design + penalty, design.T @ left)
            shift = solved[:-1] - share * own
            if items:
                held[user] = solved[:-1] / share
        predictions = mean + solved[-1] + biases[bias_of] + table @ (mixed + shift)
        return predictions, (predictions[items] - targets).square().sum() / 2

    rates = [settings.rate * pace for pace in (0.2, 0.2, 2, 1)]
    groups = [{"params": [part], "lr": rate} for part, rate in zip(parts, rates, strict=True)]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.99), eps=1.0)
    rounds = list(cohorts(seed, users, settings.epochs, round(users / settings.cohort)))
    slowing = torch.optim.lr_scheduler.LambdaLR(adam, lambda step: 1 - step / len(rounds))
    for cohort in rounds:
        known = dict(held)
        for part, penalty in zip(parts, (0, 1, 5, settings.item_penalty), strict=True):
            part.grad = part.detach() * penalty * len(cohort) / users
        for user in cohort.tolist():
            gradient = torch.autograd.grad(fit(user, known)[1], parts, materialize_grads=True)
            length = float(torch.cat(gradient).norm())
            for part, piece in zip(parts, gradient, strict=True):
                part.grad += piece * settings.clip / max(length, settings.clip)
        adam.step()
        slowing.step()
    known = dict(held)
    return 3 + torch.stack([fit(user, known)[0] for user in range(users)]).detach().numpy()


def paper(village, settings, seed):
    """Likewise for the paper's method, without its noise."""
    d, users, everything = settings.factors, len(village.users), len(village.catalogue.items)
    random = start(seed)
    network = torch.tensor(normal(random, 3 * d * d + 9 * d))
    network[: 3 * d * d + 4 * d] /= 2
    table = torch.tensor(normal(random, (everything + users) * d)).reshape(-1, d)
    parts = [network[None].clone(), table[:everything].clone(), table[everything:].clone()]
    network, items, people = (part.requires_grad_() for part in parts)

    def predict(user):
        rated = items[list(village.ratings[user])]
        return items @ represent(network[0], people[user], people[village.friends[user]], rated)[0]

    rounds = cohorts(seed, users, settings.epochs, round(users / settings.cohort))
    for number, cohort in enumerate(rounds, 1):
        totals = [torch.zeros_like(part) for part in parts]
        divisors = [torch.zeros(len(part), 1) for part in parts]
        for user in filter(village.ratings.__getitem__, cohort.tolist()):
            real = sorted(village.ratings[user])
            random = Random.from_seed(seed, "terminal", village.users[user], "upload", number)
            named = real + list(pseudo_items(random, np.array(real), everything, 10))
            predictions = predict(user)
            labels = predictions.detach().clamp(1, 5).round()
            labels[real] = torch.tensor([village.ratings[user][i] for i in real]).double()
            loss = (predictions - labels)[named].square().mean().sqrt()
            for total, piece in zip(totals, torch.autograd.grad(loss, parts), strict=True):
                total += len(named) * piece.clamp(-0.3, 0.3)
            divisors[0] += len(named)
            divisors[1][named] += 1
            divisors[2][[user, *village.friends[user]]] += len(named)
        with torch.no_grad():
            for part, total, divisor in zip(parts, totals, divisors, strict=True):
                part -= 0.1 * total / divisor.clamp(min=1) + 0.001 * part * (divisor > 0)
    return torch.stack([predict(user) for user in range(users)]).detach().numpy()
