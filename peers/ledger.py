"""The privacy accountant: what each terminal has spent on one data set and privacy unit.

The store has one entry for each user and run, and runs compose by adding their epsilons and their
deltas. Where several terminals report one fact, each records what all of them may spend on it.

What must hold:

- A charge is the run's total so far, so an entry only rises, and a repeated charge costs nothing.
- No entry passes the run's allowance, and no user's entries pass the owner's lifetime budget.
- A charge is stored with the answer that it pays for, before that answer leaves the process.
"""

import math
from collections.abc import Iterator

from veilmesh.peers.policy import DEFAULT_DELTA
from veilmesh.protocols.core.description import WHOLE_USER, Budget
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of
from veilmesh.protocols.runtime.store import Store

_ROUNDING = 1 + 1e-9  # so that shares that sum to the budget on paper fit in it


class Spent(Record, frozen=True, kw_only=True):
    """An entry. One whose delta is 0 is stored as its bare epsilon."""

    epsilon: float = 0.0
    delta: float = 0.0

    def plus(self, other: "Spent") -> "Spent":
        return Spent(epsilon=self.epsilon + other.epsilon, delta=self.delta + other.delta)


_NOTHING = Spent()


class Ledger:
    """The ledger as one run sees it."""

    def __init__(
        self,
        store: Store,
        dataset: str,
        run: str,
        budget: Budget,
        lifetime: float,
        lifetime_delta: float = DEFAULT_DELTA,
    ) -> None:
        self._store = store
        self._scope = f"ledger/{dataset}/{budget.unit}"
        self._run = run
        self._budget = budget
        self._lifetime = lifetime
        # Beside an unlimited epsilon, a delta limits nothing.
        self._lifetime_delta = lifetime_delta if lifetime < math.inf else math.inf
        self._earlier: dict[str, Spent] = {}
        self._current: dict[str, Spent] = {}
        store.commit()  # so that the scan holds every charge
        entries: Iterator[tuple[str, str, float | Spent]]
        entries = store.scan(self._scope, float | Spent)  # type: ignore[arg-type]
        for user, charged_run, entry in entries:
            totals = self._current if charged_run == run else self._earlier
            spent = entry if isinstance(entry, Spent) else Spent(epsilon=entry)
            totals[user] = totals.get(user, _NOTHING).plus(spent)

    @property
    def has_charges(self) -> bool:
        """Whether anyone has been charged under this run's id."""
        return bool(self._current)

    @property
    def most_spent(self) -> float:
        most = max((spent.epsilon for spent in self._current.values()), default=0.0)
        return most / self._budget.reports

    @property
    def guards_all_data(self) -> bool:
        """Whether the owner limits what may be learned of anything in a user's data."""
        return self._budget.unit == WHOLE_USER and self._lifetime < math.inf

    def check_affordable(self, user: str) -> None:
        """Refuse a run at its start, rather than spend on one that cannot be finished."""
        budget, earlier = self._budget, self._earlier.get(user, _NOTHING)
        for name, needed, lifetime, spent in (
            ("epsilon", budget.allowance * budget.reports, self._lifetime, earlier.epsilon),
            ("delta", budget.delta, self._lifetime_delta, earlier.delta),
        ):
            if needed and needed > lifetime * _ROUNDING - spent:
                raise Refused(
                    f"the run needs {name} {needed:g} for each {budget.unit}, "
                    f"and {max(round(lifetime - spent, 12), 0):g} of its lifetime budget is left"
                )

    def charge(self, user: str, total: float) -> None:
        """`total` is as in `Party.charge`."""
        budget = self._budget
        epsilon = self._epsilon(total) if math.isfinite(total) else math.inf
        if epsilon > budget.allowance * _ROUNDING:
            raise Refused(f"that would pass the run's epsilon of {budget.allowance:g}")
        self.check_affordable(user)
        spent = Spent(epsilon=float(epsilon * budget.reports), delta=budget.delta)
        if spent.epsilon > self._current.get(user, _NOTHING).epsilon:
            self._current[user] = spent
            self._store.put((self._scope, user, self._run), spent if spent.delta else spent.epsilon)

    def _epsilon(self, total: float) -> float:
        budget = self._budget
        if not budget.delta or total <= 0:
            return total
        exact = epsilon_of(total * budget.reports, budget.delta) / budget.reports
        # Up to the next millionth, so that calibration's last digits do not show in a result.
        return max(exact, min((exact * 1e6 // 1 + 1) / 1e6, budget.allowance))
