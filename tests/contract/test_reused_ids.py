"""An operator who uses a run's id again must not get a second run for the price of the first."""

import asyncio
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.contract.toys import Script, scene
from veilmesh.peers.policy import POLICY_FILE, Policy
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime import history
from veilmesh.protocols.runtime.folder import read_toml
from veilmesh.protocols.runtime.identity import Credentials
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


def test_another_plan_under_the_same_id_cannot_take_over_a_stored_run():
    """A host that declines to resume a run still holds its random key and its charges."""
    began = []

    async def inject_faults(engine):
        await asyncio.sleep(1.5)
        plan, folder = engine.nodes["collector"].session.plan, engine.root / "host-1"
        await engine.kill("host-1")
        policy = (folder / POLICY_FILE).read_text()
        (folder / POLICY_FILE).write_text('protocols = ["dp-mf"]')
        await engine.start("host-1")
        (folder / POLICY_FILE).write_text(policy)
        host = engine.nodes["host-1"]
        host._policy = read_toml(folder / POLICY_FILE, Policy)
        operator, link = Credentials(engine.root / "operator"), SimpleNamespace(send=lambda _: 0)
        for each in (replace(plan, settings=encode(Script(scene="echo"))), plan):
            host._prepare(link, operator.sign_plan(each))
            began.append(host.session is not None)

    played = scene("draw", "virtual", rounds=2, pause=1, inject_faults=inject_faults)
    assert began == [False, True]
    assert played.missing == {}
