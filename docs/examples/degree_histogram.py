"""How many users have each number of links, from one secure sum with noise."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from veilmesh.protocols import kit


class Settings(kit.SumSettings, frozen=True, kw_only=True):
    epsilon: Annotated[float, Meta(description="Privacy budget of one user's links")] = 1.0
    max_degree: Annotated[int, Meta(ge=1, le=10_000, description="The last bin, and above")] = 30


class Ask(kit.Message, frozen=True):
    pass


def own_bin(settings, rows):
    degree = len(set(rows["target"]) - set(rows["source"]))
    return np.arange(settings.max_degree + 1) == min(degree, settings.max_degree)


async def terminal(party, settings, catalogue, rows):
    # A user with no links uploads zeros, which is what epsilon compares everyone with.
    vector = own_bin(settings, rows)[1:]
    await party.serve(await kit.on_sum(party, settings, Ask, lambda request: vector))


async def collector(party, settings, catalogue):
    step = kit.Step(1, "degrees")
    summed = await kit.secure_sum(party, settings, step, Ask(), length=settings.max_degree, clip=1)
    counts = [len(summed.terminals) - summed.total.sum(), *summed.total]
    return [max(round(count), 0) for count in counts]


def exact(truth):
    return sum(own_bin(truth.settings, rows).astype(int) for rows in truth.data.values())


def score(counts, truth):
    """The share of users who are in the wrong bin: the total variation distance."""
    shares = np.divide(counts, max(sum(counts), 1))
    return {"share_error": np.abs(shares - exact(truth) / len(truth.data)).sum() / 2}


PROTOCOL = kit.Protocol(
    name="degree-histogram",
    summary="Count the users of each degree, with noise",
    task=kit.Task(
        name="degree histogram",
        output=list[int],
        columns=("degree", "users"),
        table=enumerate,
        metrics={"share_error": "lower"},
        score=score,
        baselines=lambda truth: {"unshared-flat": exact(truth) * 0 + 1, "no-noise": exact(truth)},
    ),
    schema=kit.EDGES,
    owners=lambda settings: ("source",),
    settings=Settings,
    privacy=lambda settings: kit.sum_privacy(
        settings, "A user's data is their own links. Links to them count in others' degrees."
    ),
    terminal="degree_histogram:terminal",
    collector="degree_histogram:collector",
    keyserver=kit.SUM_KEYSERVER,
    roster="own",
)
