"""The scoring of `submit --holdout` under the same schedules: noised once, and always paid for."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from functools import cache

import pytest

from tests.faults.cases import CASES, Bench
from tests.faults.schedule import DEADLINE_S, PATIENCE_S, SEED, TIMEOUT_S, Schedule
from tests.faults.witness import Witness
from veilmesh.peers.ledger import Spent
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.primitives.holdout.settings import STEP_NAME, Holdout
from veilmesh.protocols.runtime.store import Store
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.engines.launcher import launch

# Killing a process in this one's loop cancels handlers that have not begun.
pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")

HOLDOUT = Holdout(share=0.25, epsilon=3, min_cohort=2)
SCORED = ("dp-bias", "dp-cooccurrence", "dp-places place", "dp-transitions")


class ScoringWitness(Witness):
    def _read_store(self, folder, unit):
        with closing(Store(folder, durable=False, on_change=lambda: None)) as store:
            for user, key, entry in store.scan("ledger/data/user", float | Spent):
                if key == f"{self.run} holdout":
                    self.ledgers[user] = entry.epsilon


class Stage:
    def __init__(self, folder):
        self._bench = Bench(folder)
        self.clean = cache(self.play)

    def play(self, case, schedule=None):
        """The tally, unless the run failed; the witness; and the users."""
        limits = {"patience": PATIENCE_S, "deadline": DEADLINE_S, "timeout": TIMEOUT_S}
        options = schedule.options if schedule else {"hosts": 3}
        *_, job = self._bench.prepare(CASES[case], seed=SEED, **limits, **options)
        job, witness = replace(job, holdout=HOLDOUT), ScoringWitness()
        if schedule:
            job = schedule.applied_to(job, witness, self.clean(case)[1].frames)
        tally, failure = None, ""
        try:
            with witness.watching(job):
                tally = launch(job)[0].outcome.tally
        except RunFailed as error:
            failure = str(error)
        assert f"{TIMEOUT_S:g} s" not in failure, f"it hung: {failure}"
        return tally, witness, in_roster_order(job.users)


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    return Stage(tmp_path_factory.mktemp("scoring"))


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(8, 120))]
)
def test_no_fault_gets_a_second_answer_or_a_free_one(stage, seed):
    schedule = Schedule.draw(seed, SCORED[seed % len(SCORED)])
    tally, witness, users = stage.play(schedule.case, schedule)
    answers = Counter()
    for (sender, (_, step), _, kind), bodies in witness.answers.items():
        if step == STEP_NAME and kind in ("Upload", "PadSum"):
            answers[sender] += len(bodies)
    assert set(answers.values()) <= {1}
    uploaded = [users[sender] for sender in answers if sender >= 0]
    assert len(uploaded) >= (tally.uploads if tally else 0)
    for user in uploaded:
        assert witness.ledgers[user] == pytest.approx(HOLDOUT.epsilon, rel=1e-5)
    if schedule.mild:
        assert tally == stage.clean(schedule.case)[0]
        assert tally.uploads == len(users)
