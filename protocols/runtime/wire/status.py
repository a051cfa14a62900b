"""What a server tells an operator of its present state."""

from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.wire.plan import Plan, RunId
from veilmesh.protocols.runtime.wire.reports import Outcome


class RunSummary(Record, frozen=True, kw_only=True):
    """A run in a line. Of one that an older release kept, the plan is not known."""

    id: RunId
    protocol: str | None = None
    dataset: str | None = None
    users: int | None = None
    issued: float | None = None
    ended: bool = False
    progress: str | None = None  # until it has ended
    failure: str | None = None
    began: bool = True
    rounds: int = 0  # that have ended
    missing: int = 0  # terminals that missed a round
    seconds: float | None = None

    @classmethod
    def of(cls, run: str, plan: Plan | None, outcome: Outcome | None = None) -> "RunSummary":
        return cls(
            id=run,
            protocol=plan.protocol if plan else None,
            dataset=plan.dataset if plan else None,
            users=len(plan.users) if plan else None,
            issued=plan.issued if plan else None,
            ended=outcome is not None,
            failure=outcome.failure if outcome else None,
            began=outcome.began if outcome else True,
            rounds=len(outcome.rounds) if outcome else 0,
            missing=len(outcome.absences) if outcome else 0,
            seconds=outcome.network_s if outcome else None,
        )


class ServerStatus(Record, frozen=True, kw_only=True):
    version: str
    connected: list[str]  # the hosts and servers with which it has a live link
    open_run: RunSummary | None = None
    kept: list[RunSummary] = []  # the collector's, oldest first
