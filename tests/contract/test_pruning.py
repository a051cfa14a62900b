"""A cluster that has forgotten a run's id must not give a second run for the price of the first."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.contract.toys import scene
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime import history
from veilmesh.sim.cluster.operator import Operator


def test_a_new_plan_under_a_forgotten_id_gets_no_free_answers(monkeypatch):
    monkeypatch.setattr(history, "REPORTS_KEPT", 1)
    monkeypatch.setattr(history, "IDS_KEPT", 2)
    conduct, finished = Operator.conduct, []

    async def reusing_the_first_id(operator, plan, *rest):
        for run in (plan.id, "1" * 16, "2" * 16, plan.id):
            await asyncio.sleep(1)
            expires = operator.machine.wall_clock() + plan.limits.timeout
            finished.append(await conduct(operator, replace(plan, id=run, expires=expires), *rest))
        return finished[-1]

    monkeypatch.setattr(Operator, "conduct", reusing_the_first_id)
    with pytest.raises(RunFailed, match=r"0 of 5 .* charged for an earlier run with this id"):
        scene("draw", "virtual", seed=None)
    assert len(finished) == 3
