import random
from contextlib import closing

import pytest

from veilmesh.protocols.runtime.history import IDS_KEPT, REPORTS_KEPT, History
from veilmesh.protocols.runtime.store import STORE_FILE, Store, create_store
from veilmesh.protocols.runtime.wire.plan import Limits, Plan
from veilmesh.protocols.runtime.wire.reports import Outcome

OUTCOME = Outcome(failure=None, output=bytes(9000), notes=[], rounds=[], absences={}, network_s=0)
CHARGE = ("ledger/d/arc", "alice", f"{0:016x}")
NOW = 1e9


def plan(number, issued):
    return Plan(
        id=f"{number:016x}", protocol="toy", dataset="d", settings=b"", catalogue=b"", users=[],
        hosts=[], limits=Limits(), expires=issued + Limits().timeout,
    )  # fmt: skip


@pytest.fixture
def store(tmp_path):
    create_store(tmp_path)
    with closing(Store(tmp_path, durable=False, on_change=lambda: None)) as store:
        yield store


def play(store, plans, now=NOW):
    history = History(store)
    for each in plans:
        assert history.why_not(each) is None
        history.begin(each, now)
        history.keep_outcome(each.id, OUTCOME)
        history.end(each.id, each.issued, now)
        store.commit()
    return History(store)


def test_the_store_levels_off_and_keeps_the_latest_reports_and_the_ledger(store, tmp_path):
    store.put(CHARGE, 1.0)
    plans = [plan(n, n) for n in range(2 * IDS_KEPT + 20)]
    play(store, plans[: IDS_KEPT + 10])
    size = (tmp_path / STORE_FILE).stat().st_size
    history = play(store, plans[IDS_KEPT + 10 :])
    assert (tmp_path / STORE_FILE).stat().st_size <= size + 4096
    assert [each for each in plans if history.outcome(each.id)] == plans[-REPORTS_KEPT:]
    assert store.get(CHARGE, float) == 1.0


@pytest.mark.parametrize("now", [0, 150, NOW])
def test_no_plan_runs_twice_whatever_the_clocks_say(store, now):
    dice = random.Random(1)
    plans = [plan(n, n + dice.uniform(-50, 50)) for n in range(IDS_KEPT + 100)]
    history = play(store, plans, now)
    assert all(map(history.why_not, plans))
    assert history.why_not(plan(9999, IDS_KEPT)) is None


def test_plans_dated_far_ahead_lock_nobody_out(store):
    history = play(store, [plan(n, 2 * NOW + n) for n in range(IDS_KEPT + 50)])
    assert history.why_not(plan(9999, NOW)) is None


def test_a_displaced_run_is_over_and_its_secrets_go_after_a_crash(store):
    first, second, history = plan(1, 1), plan(2, 2), History(store)
    for each in (first, second):
        history.begin(each, NOW)
        store.put((each.id, "node", "secret"), b"secret")
    store.commit()
    history = History(store)
    store.commit()
    assert [bool(history.why_not(each)) for each in (first, second)] == [True, False]
    assert [store.holds(each.id) for each in (first, second)] == [False, True]


def test_no_state_outlives_its_runs_id(store):
    first, history = plan(0, 0), History(store)
    history.begin(first, NOW)
    store.put((first.id, "node", "secret"), b"secret")
    for number in range(1, IDS_KEPT + 2):  # with no restart, which would erase it too
        history.begin(plan(number, number), NOW)
    store.commit()
    assert not history.has_ended(first.id)
    assert not store.holds(first.id)


@pytest.mark.parametrize("scope", ["accounts", "settled"])
def test_the_runs_of_a_store_of_format_1_stay_ended(store, scope):
    old = plan(9999, NOW)
    store.put((scope, old.id, ""), True)
    assert play(store, [plan(n, n) for n in range(IDS_KEPT + 1)]).why_not(old)
