import math
from contextlib import closing

import pytest

from veilmesh.peers.ledger import Ledger
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core.description import Budget
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.runtime.store import Store, create_store


@pytest.fixture
def ledger(tmp_path):
    create_store(tmp_path)
    with closing(Store(tmp_path, durable=False, on_change=lambda: None)) as store:

        def make(run, allowance=4.0, dataset="d", unit="arc", reports=1):
            budget = Budget(unit=unit, allowance=allowance, reports=reports)
            return Ledger(store, dataset, run, budget, lifetime=10)

        yield make


def test_runs_add_up_to_the_lifetime_budget(ledger):
    for run in "ab":
        ledger(run).charge("alice", 1.0)
        ledger(run).charge("alice", 4.0)
    with pytest.raises(Refused, match="needs epsilon 4 for each arc, and 2 of its lifetime"):
        ledger("c").charge("alice", 0.1)
    ledger("c", allowance=2.0).charge("alice", 2.0)
    with pytest.raises(Refused):
        ledger("d", allowance=1e-6).check_affordable("alice")


def test_users_data_sets_and_units_have_budgets_of_their_own(ledger):
    ledger("a", allowance=10).charge("alice", 10)
    for other, user in [({}, "bob"), ({"dataset": "e"}, "alice"), ({"unit": "user"}, "alice")]:
        fresh = ledger("b", **other)
        fresh.charge(user, 3)
        assert fresh.most_spent == 3


def test_a_fact_with_two_reports_gets_the_lifetime_budget_once(ledger):
    ledger("a", reports=2).charge("alice", 4.0)
    assert ledger("a", reports=2).most_spent == 4.0
    with pytest.raises(Refused, match="needs epsilon 3 for each arc, and 2 of its lifetime"):
        ledger("b", allowance=1.5, reports=2).check_affordable("alice")


def test_a_charge_is_never_lowered(ledger):
    ledger("a").charge("alice", 3.0)
    ledger("a").charge("alice", -5.0)
    assert ledger("a").most_spent == 3.0


@pytest.mark.parametrize("total", [4.001, math.inf, math.nan])
def test_a_run_cannot_pass_its_allowance(ledger, total):
    with pytest.raises(Refused, match="the run's epsilon of 4"):
        ledger("a").charge("alice", total)


def test_the_most_particular_budget_applies():
    policy = Policy(protocols=[], budget=1, budgets={"d": 2, "d/arc": 3})
    asked = [("e", "arc"), ("d", "user"), ("d", "arc")]
    assert [policy.lifetime_budget(*pair) for pair in asked] == [1, 2, 3]
