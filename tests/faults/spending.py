"""What terminals spent, worked out from the answers that reached the collector."""

from collections import Counter, defaultdict

import numpy as np
from msgspec import convert, msgpack

from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.core.party import KEYSERVERS
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters

_FREE = ("Done", "Refusal", "Offline", "PadSum", "Tickets")


def spent(witness, job):
    """For each terminal, the most that any fact cost. Every different answer counts."""
    budget = job.protocol.privacy(job.settings).budget
    costs, distances = defaultdict(float), defaultdict(float)
    opened = defaultdict(Counter)  # by step, then by key server
    for (sender, step, _, kind), bodies in witness.answers.items():
        opened[step][sender] += len(bodies) * (sender in KEYSERVERS and kind == "PadSum")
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
            terms = convert(question[0], SumParameters)
            cost = terms.cost(job.settings.protected_part) * max(1, *opened[step].values())
            distances[sender] += terms.distance * len(bodies) * bool(cost)
        else:
            assert kind in _FREE, f"{kind} has no price"
            continue
        costs[sender] = costs[sender] + cost * len(bodies)
    most = {terminal: float(np.max(cost)) * budget.reports for terminal, cost in costs.items()}
    return {
        terminal: epsilon_of(cost, budget.delta - distances[terminal])
        if budget.delta and cost
        else cost
        for terminal, cost in most.items()
    }
