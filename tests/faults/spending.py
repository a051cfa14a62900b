"""What terminals spent, worked out from the answers that reached the collector."""

from collections import defaultdict

import numpy as np
from msgspec import msgpack

from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of


def spent(witness, job):
    """For each terminal, the most that any fact cost. Every different answer counts."""
    budget = job.protocol.privacy(job.settings).budget
    costs = defaultdict(float)
    opened = defaultdict(int)
    for (sender, step, _, kind), bodies in witness.answers.items():
        opened[step] += len(bodies) * (sender == KEYSERVER and kind == "PadSum")
    for (sender, step, tag, kind), bodies in witness.answers.items():
        question = msgpack.decode(witness.questions[tag][1])
        if kind in ("EdgesReport", "CountsReport"):
            columns, epsilon, *_ = question
            cost = np.zeros(len(job.users))
            cost[unpack_columns(columns, len(job.users))] = epsilon
        elif kind in ("RatingsReport", "ErrorsReport"):
            noised = (kind == "RatingsReport") == (job.settings.perturb == "input")
            cost = noised * job.settings.epsilon / job.settings.releases
        elif kind == "NoisyCells":
            cost = job.settings.epsilon
        elif kind == "Upload":
            [*_, rho, _], *_ = question
            cost = rho * max(opened[step], 1)
        else:
            assert kind in ("Done", "Refusal", "Offline", "PadSum"), f"{kind} has no price"
            continue
        costs[sender] = costs[sender] + cost * len(bodies)
    most = {terminal: float(np.max(cost)) * budget.reports for terminal, cost in costs.items()}
    return {
        terminal: epsilon_of(cost, budget.delta) if budget.delta and cost else cost
        for terminal, cost in most.items()
    }
