"""Federated averaging of a small network, with an epsilon for each user's whole data."""

import torch
from torch import nn

from veilmesh.protocols import kit

SIZE, ROUNDS, LOCAL_STEPS, CLIP, SERVER_RATE = 49, 20, 2, 0.5, 4
torch.set_num_threads(1)  # so that a repeated question gets the very same update


class Settings(kit.SumSettings, frozen=True, kw_only=True):
    epsilon: float = 4.0


class Model(kit.Message, frozen=True):
    weights: list[float]


def logits(weights, rows):
    network = nn.Sequential(nn.Linear(2, 12), nn.ReLU(), nn.Linear(12, 1), nn.Flatten(0))
    nn.utils.vector_to_parameters(weights, network.parameters())
    return network(torch.tensor([rows["x"], rows["y"]]).T), list(network.parameters())


def update(start, rows):
    """What some steps on one user's rows do to the weights. With no rows, nothing."""
    weights, labels = torch.tensor(start), torch.tensor(rows["label"])
    for _ in range(LOCAL_STEPS):
        guesses, parameters = logits(weights, rows)
        loss = nn.functional.binary_cross_entropy_with_logits(guesses, labels)
        weights = weights - nn.utils.parameters_to_vector(torch.autograd.grad(loss, parameters))
    return (weights - torch.tensor(start)).numpy()


async def terminal(party, settings, catalogue, rows):
    handler = await kit.on_sum(party, settings, Model, lambda it: update(it.message.weights, rows))
    await party.serve(handler)


async def collector(party, settings, catalogue):
    weights = 2 * party.random("start").uniform(SIZE) - 1
    for round in range(1, ROUNDS + 1):
        step, model = kit.Step(round, "train"), Model(weights.tolist())
        summed = await kit.secure_sum(
            party, settings, step, model, length=SIZE, clip=CLIP, share=1 / ROUNDS
        )
        weights = weights + SERVER_RATE * summed.total / len(summed.terminals)
    return weights.tolist()


def accuracy(weights, rows):
    return ((logits(torch.tensor(weights), rows)[0] > 0).numpy() == rows["label"]).mean()


PROTOCOL = kit.Protocol(
    name="fedavg",
    summary="Train a small classifier by federated averaging",
    task=kit.Task(
        name="classification",
        output=list[float],
        columns=("index", "weight"),
        table=enumerate,
        metrics={"accuracy": "higher"},
        score=lambda weights, truth: {
            "accuracy": {user: accuracy(weights, rows) for user, rows in truth.test.items()}
        },
        baselines=lambda truth: {"always-0": [0.0] * SIZE},
        needs_test=True,
    ),
    schema=kit.schema("points", user="id", x="number", y="number", label="number"),
    owners=lambda settings: ("user",),
    settings=Settings,
    privacy=kit.sum_privacy,
    terminal="fedavg:terminal",
    collector="fedavg:collector",
    keyserver=kit.SUM_KEYSERVER,
    questions=lambda settings: ROUNDS,
)
