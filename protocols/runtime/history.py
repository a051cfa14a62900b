"""What a process keeps of runs that have ended. It stays bounded, and no run can happen twice.

The latest runs keep their reports, and more of them their ids. When an id goes, the horizon moves
up to the time at which its plan was issued, and no plan from before the horizon is taken again.
That time is signed by the operator, so no change to this machine's clock can revive a plan.
An operator could still sign a new plan under a dropped id. A host's ledger shows that.
"""

import math

import msgspec

from veilmesh.protocols.runtime.store import Address, Store
from veilmesh.protocols.runtime.wire.plan import Plan
from veilmesh.protocols.runtime.wire.reports import Outcome, ProcessStats
from veilmesh.protocols.runtime.wire.status import RunSummary

REPORTS_KEPT = 32
IDS_KEPT = 256

_RUNS: Address = ("node", "", "runs")
_OUTCOMES, _ACCOUNTS = "outcomes", "accounts"
# Stores of format 1 noted no times of issue, so what they hold in these scopes stays.
_UNDATED = (_ACCOUNTS, "settled")


class _Runs(msgspec.Struct):
    horizon: float = -math.inf
    ended: dict[str, float] = {}  # when each was issued, in the order of their ends
    latest: tuple[str, float] | None = None  # the last to begin, until it ends


class History:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs = store.get(_RUNS, _Runs) or _Runs()
        for run in self._runs.ended:
            if store.holds(run):  # it was killed while winding up
                store.erase(run)

    def why_not(self, plan: Plan) -> str | None:
        """Why this plan may not begin here, if it may not."""
        if self.has_ended(plan.id):
            return "it has already finished this run"
        if not plan.issued > self._runs.horizon:
            return (
                f"the plan is older than the last {IDS_KEPT} runs, which are all that it "
                "remembers, or the operator's clock is behind"
            )
        return None

    def has_ended(self, run: str) -> bool:
        return run in self._runs.ended or any(self._store.holds(at, run) for at in _UNDATED)

    def begin(self, plan: Plan, now: float) -> None:
        """The run that this one displaces is over, even if a crash cuts its winding up short."""
        if (latest := self._runs.latest) and latest[0] != plan.id:
            self.end(*latest, now)
        self._runs.latest = plan.id, plan.issued
        self._store.put(_RUNS, self._runs)

    def end(self, run: str, issued: float, now: float) -> None:
        runs = self._runs
        if runs.latest and runs.latest[0] == run:
            issued, runs.latest = runs.latest[1], None
        runs.ended.setdefault(run, issued)
        older = list(runs.ended)[:-REPORTS_KEPT]
        for scope in (_OUTCOMES, _ACCOUNTS) if older else ():
            self._store.erase(scope, older[-1])
        surplus = max(len(runs.ended) - IDS_KEPT, 0)
        for oldest in sorted(older, key=runs.ended.__getitem__)[:surplus]:
            if runs.ended[oldest] <= now:  # or one operator's fast clock would lock out all plans
                runs.horizon = max(runs.horizon, runs.ended.pop(oldest))
                self._store.erase(oldest)  # or a new plan with this id would inherit its state
        self._store.put(_RUNS, runs)

    def outcome(self, run: str) -> Outcome | None:
        return self._store.get((_OUTCOMES, run, ""), Outcome)

    def keep_outcome(self, run: str, outcome: Outcome, plan: Plan | None = None) -> None:
        self._store.put((_OUTCOMES, run, ""), outcome)
        self._store.put((_OUTCOMES, run, "summary"), RunSummary.of(run, plan, outcome))

    def summaries(self) -> list[RunSummary]:
        """Of the runs whose outcomes are kept, oldest first."""
        dated = [*self._runs.ended, *(self._runs.latest or ())[:1]]
        undated = sorted(self._store.owners_in(_OUTCOMES).difference(dated))
        found = []
        for run in dict.fromkeys([*undated, *dated]):
            if summary := self._store.get((_OUTCOMES, run, "summary"), RunSummary):
                found.append(summary)
            elif outcome := self.outcome(run):
                found.append(RunSummary.of(run, None, outcome))
        return found[-REPORTS_KEPT:]

    def stats(self, run: str) -> ProcessStats | None:
        return self._store.get((_ACCOUNTS, run, ""), ProcessStats)

    def keep_stats(self, run: str, stats: ProcessStats) -> None:
        self._store.put((_ACCOUNTS, run, ""), stats)
