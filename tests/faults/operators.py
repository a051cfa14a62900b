"""An operator that is killed and takes its run up again, and others that submit beside it."""

import asyncio

import msgspec

from veilmesh.protocols.core.errors import RunFailed, Unanswered
from veilmesh.sim.cluster.operator import Operator
from veilmesh.sim.deploy.pending import PendingFile


class Operators:
    def __init__(self, patch, witness):
        self.engine = None
        self._witness = witness
        self._conduct = Operator.conduct
        self._down = None
        self._followers, self._rivals = [], []
        patch.setattr(Operator, "conduct", lambda *given: self._submit(*given))

    async def _submit(self, operator, plan, told_all):
        self._witness.run = plan.id
        self._patience, self._told_all, self._plan = operator.patience, told_all, plan
        self._witness.disk.sync_all(self.engine.root)
        self._folder = self.engine.root / "operator"
        pending = PendingFile(self._folder / "pending")
        pending.save(plan)
        try:
            while True:
                self._own = asyncio.ensure_future(self._run(operator, pending.load()))
                await asyncio.wait([self._own])
                if not self._own.cancelled():
                    break
                operator.stop()
                await asyncio.sleep(self._down)
                operator = self._another()
            reports = self._own.result()
            await self._check_others(reports.outcome)
            return reports
        finally:
            for task in (self._own, *self._followers, *self._rivals):
                if not task.cancel() and not task.cancelled():
                    task.exception()

    async def _check_others(self, outcome):
        for theirs in await asyncio.gather(*self._followers, return_exceptions=True):
            assert isinstance(theirs, Unanswered) or theirs.outcome == outcome, "results differ"
        for theirs in await asyncio.gather(*self._rivals, return_exceptions=True):
            assert isinstance(theirs, RunFailed), f"a run on no data ended with {theirs!r}"

    def _another(self):
        machine = self.engine.machine("operator")
        return Operator(self._folder, machine, self._patience, lambda text: None)

    async def _run(self, operator, plan):
        try:
            return await self._conduct(operator, plan, self._told_all)
        finally:
            operator.stop()

    async def _run_beside(self, plan):
        return await self._run(self._another(), plan)

    async def strike(self, verb, down):
        await self._witness.announced.wait()
        if verb == "kill":
            self._down = down
            self._own.cancel()
        elif verb == "submit the same":
            self._followers.append(asyncio.ensure_future(self._run_beside(self._plan)))
        else:  # it is turned away, or else ends whatever is left of the run on every process
            run = f"{len(self._rivals):016x}"
            other = msgspec.structs.replace(self._plan, id=run, dataset="other")
            self._rivals.append(asyncio.ensure_future(self._run_beside(other)))
