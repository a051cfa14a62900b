"""The privacy accountant: what each terminal has spent on one data set and privacy unit.

The store has one entry for each user and run, and runs compose by adding their epsilons and their
deltas. Where several terminals report one fact, each records what all of them may spend on it.
Runs that ask one lasting question get the same answers, which are kept here, and share one entry.

What must hold:

- A charge is the run's total so far, so an entry only rises, and a repeated charge costs nothing.
- No entry passes the run's allowance, and no user's entries pass the owner's lifetime budget.
- A charge is stored with the answer that it pays for, before that answer leaves the process.
"""

import math
from collections.abc import Iterable, Iterator
from typing import TypeVar

from veilmesh.peers.policy import DEFAULT_DELTA
from veilmesh.protocols.core.description import WHOLE_USER, Budget
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of
from veilmesh.protocols.runtime.store import Store

T = TypeVar("T")

LEDGERS, EXACT = "ledger/", "exact/"  # how their scopes in the store begin
_ROUNDING = 1 + 1e-9  # so that shares that sum to the budget on paper fit in it


class Spent(Record, frozen=True, kw_only=True):
    """An entry. One whose delta is 0 is stored as its bare epsilon."""

    epsilon: float = 0.0
    delta: float = 0.0

    @staticmethod
    def of(entry: "float | Spent") -> "Spent":
        return entry if isinstance(entry, Spent) else Spent(epsilon=entry)

    def plus(self, other: "Spent") -> "Spent":
        return Spent(epsilon=self.epsilon + other.epsilon, delta=self.delta + other.delta)


_NOTHING = Spent()


def left_of(lifetime: float, lifetime_delta: float, spent: Spent) -> Spent:
    """Beside an unlimited epsilon, a delta limits nothing."""
    delta = lifetime_delta if lifetime < math.inf else math.inf
    return Spent(epsilon=lifetime - spent.epsilon, delta=delta - spent.delta)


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
        *,
        after: "Ledger | None" = None,
    ) -> None:
        """`after` is another entry of the same run. Under one unit, the two must fit together."""
        self._store = store
        self._scope = f"{LEDGERS}{dataset}/{budget.unit}"
        self._answers = f"answers/{dataset}/{budget.unit}"
        self._entry = run if budget.lasting is None else f"lasting {budget.lasting}"
        self._budget = budget
        self._after = after if after and after._scope == self._scope else None
        self._lifetime = lifetime
        self._lifetime_delta = left_of(lifetime, lifetime_delta, _NOTHING).delta
        self._earlier: dict[str, Spent] = {}
        self._current: dict[str, Spent] = {}
        store.commit()  # so that the scan holds every charge
        entries: Iterator[tuple[str, str, float | Spent]]
        entries = store.scan(self._scope, float | Spent)  # type: ignore[arg-type]
        for user, key, entry in entries:
            if self._after and key == self._after._entry:
                continue  # its whole allowance counts instead
            totals = self._current if key == self._entry else self._earlier
            totals[user] = totals.get(user, _NOTHING).plus(Spent.of(entry))

    @property
    def has_charges(self) -> bool:
        """Whether anyone has been charged under this run's id."""
        return bool(self._current) and self._budget.lasting is None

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
        if budget.payer not in (None, user):
            return
        parts = [budget, self._after._budget] if self._after else [budget]
        epsilon = sum(part.allowance * part.reports for part in parts)
        for name, needed, lifetime, spent in (
            ("epsilon", epsilon, self._lifetime, earlier.epsilon),
            ("delta", sum(part.delta for part in parts), self._lifetime_delta, earlier.delta),
        ):
            if needed and needed > lifetime * _ROUNDING - spent:
                raise Refused(
                    f"the run needs {name} {needed:g} for each {budget.unit}, "
                    f"and {max(round(lifetime - spent, 12), 0):g} of its lifetime budget is left"
                )

    def charge(self, user: str, total: float) -> None:
        """`total` is as in `Party.charge`."""
        budget = self._budget
        if budget.payer not in (None, user):
            raise Refused(f"the run's budget is for {budget.payer} alone")
        epsilon = self._epsilon(total) if math.isfinite(total) else math.inf
        if epsilon > budget.allowance * _ROUNDING:
            raise Refused(f"that would pass the run's epsilon of {budget.allowance:g}")
        self.check_affordable(user)
        spent = Spent(epsilon=float(epsilon * budget.reports), delta=budget.delta)
        if spent.epsilon > self._current.get(user, _NOTHING).epsilon:
            self._current[user] = spent
            entry = spent if spent.delta else spent.epsilon
            self._store.put((self._scope, user, self._entry), entry)

    def keep(self, user: str, answers: object) -> None:
        self._store.put((self._answers, user, self._entry), answers)

    def kept(self, user: str, kind: type[T]) -> T | None:
        return self._store.get((self._answers, user, self._entry), kind)

    def _epsilon(self, total: float) -> float:
        budget = self._budget
        if not budget.delta or total <= 0:
            return total
        exact = epsilon_of(total * budget.reports, budget.noise_delta) / budget.reports
        # Up to the next millionth, so that calibration's last digits do not show in a result.
        return max(exact, min((exact * 1e6 // 1 + 1) / 1e6, budget.allowance))


class ExactReleases:
    """For each user of a data set, the first run that released anything of theirs without noise.

    It is noted whatever the policy, so that a policy which is tightened later counts it.
    """

    def __init__(self, store: Store, dataset: str, run: str) -> None:
        self._store, self._scope, self._run = store, EXACT + dataset, run
        store.commit()  # so that the scan holds every entry
        self._first = {user: first for user, _, first in store.scan(self._scope, str)}
        self._is_resumed = store.holds(run)  # or else an entry with its id is an older run's

    def check_unspent(self, user: str) -> None:
        first = self._first.get(user)
        if first is not None and not (first == self._run and self._is_resumed):
            raise Refused(
                "its policy allows one release of a user's data without noise, and an earlier run "
                "made it"
            )

    def note(self, users: Iterable[str]) -> None:
        for user in users:
            if user not in self._first:
                self._store.put((self._scope, user, ""), self._run)
