"""Plays a schedule, and asserts that the run did not hang, overspend or hide a wrong result."""

import itertools
import re
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np

from tests.faults.cases import CASES, Bench
from tests.faults.schedule import DEADLINE_S, PATIENCE_S, SEED, TIMEOUT_S
from tests.faults.spending import spent
from tests.faults.witness import Witness
from tests.protocols.builtin.cdmf.reference import TOLERANCE, float_scores
from veilmesh.protocols.core.errors import NotBegun, RunFailed
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.experiment.prepare import published_by
from veilmesh.sim.experiment.summarise import summarise
from veilmesh.sim.results.summary import Summary
from veilmesh.sim.tasks.base import Scores

_MOST_CPU_S = 60  # a loop that never lets the virtual clock move meets no other limit
_BLAME = re.compile(
    "overflowed|invalid|malformed|internal error|past its budget|would pass|proof|challenge"
)
_LOSS = re.compile("learned alone|(was|been) left out")
_ROUNDING = 1 + 1e-5

STOPPED = "stopped, naming the cause"
CLEAN = "equal to the clean run"
TWIN = "equal to a run without the absent"
ARITHMETIC = "equal to plain arithmetic on those who took part"


@dataclass
class Played:
    job: Job
    witness: Witness
    failure: RunFailed | None = None
    summary: Summary | None = None
    published: object = None
    delivered: dict | None = None
    users: list | None = None


class Referee:
    def __init__(self, folder):
        self._bench = Bench(folder)
        self.clean = cache(self._play)

    def judge(self, schedule):
        """How the run ended, and how many blows landed."""
        played = self._play(schedule.case, schedule)
        _check_spending(played)
        _check_sums(played.witness)
        ending = self._check_result(schedule, played)
        if schedule.mild:
            harm = played.failure or played.summary.terminals.missing
            assert not harm, f"mild faults did harm: {harm}"
            assert ending == CLEAN, "mild faults cost peers their messages"
        return ending, played.witness.blows

    def _check_result(self, schedule, played):
        if played.failure is not None:
            failure = str(played.failure)
            assert f"{TIMEOUT_S:g} s" not in failure, f"it hung: {failure}"
            assert _names_someone(failure), failure
            assert not _BLAME.search(failure), f"all were honest, but {failure}"
            return STOPPED
        summary, witness, clean = played.summary, played.witness, self.clean(schedule.case)
        absent = {played.users[terminal] for gone in witness.absent.values() for terminal in gone}
        undelivered = clean.delivered.keys() - played.delivered.keys()
        assert set(summary.terminals.missing) == absent | undelivered, "it hides who is missing"
        assert summary.terminals.finished >= schedule.options["quorum"] * len(played.users) - 1e-9
        assert not _BLAME.search(str(summary.terminals.missing)), summary.terminals.missing
        among_peers = _declares_loss_among_peers(summary, clean.summary)
        if not absent and not among_peers:
            _check_same(played, clean, absent)
            return CLEAN
        if played.job.protocol.name == "cdmf":
            return _check_scores(played)
        # An absent terminal may have trained and lost only its answer, which no twin can know.
        learns = played.job.protocol.name == "fesog" and played.job.settings.method == "secure"
        if learns and (among_peers or summary.terminals.returned or played.job.friends):
            return ARITHMETIC
        twin = self._play(schedule.case, absent=witness.absent)
        _check_same(played, twin, absent)
        return TWIN

    def _play(self, case, schedule=None, absent=None):
        limits = {"patience": PATIENCE_S, "deadline": DEADLINE_S, "timeout": TIMEOUT_S}
        options = schedule.options if schedule else {"hosts": 3, "quorum": 0.01}
        task, conditions, job = self._bench.prepare(CASES[case], seed=SEED, **limits, **options)
        witness = Witness()
        if schedule:
            job = schedule.applied_to(job, witness, self.clean(case).witness.frames)
        try:
            keep_tls = bool(schedule and schedule.tls)
            with witness.watching(job, absent, keep_tls=keep_tls), _cpu_limit():
                reports, delivered = launch(job)
            published = published_by(reports, type(task))
        except RunFailed as error:
            if schedule is None:
                raise
            return Played(job, witness, error)
        kept = witness.kept_secrets & reports.stats.keys()
        assert not kept, f"{kept} reported the run's end, and kept its secrets"
        users = reports.plan.users
        summary = summarise(
            job.protocol, job.settings, reports, Scores(),
            engine="virtual", has_processes=False, seed=SEED, wall_s=0, table=None,
            conditions=conditions,
        )  # fmt: skip
        return Played(job, witness, None, summary, published, delivered, users)


@contextmanager
def _cpu_limit():
    def give_up(*_):
        raise KeyboardInterrupt(f"it hung, busy for {_MOST_CPU_S} s")  # roles catch other errors

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_CPU_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _names_someone(failure):
    names = ("terminal", "organisation", "host-", "collector", "key server")
    return any(who in failure for who in names)


def _check_spending(played):
    settings, ledgers = played.job.settings, played.witness.ledgers
    assert not (isinstance(played.failure, NotBegun) and ledgers), "it charged, and denies it"
    if getattr(settings, "epsilon", None) is not None:
        costs, users = spent(played.witness, played.job), in_roster_order(played.job.users)
        epsilon = max(costs.values(), default=0.0)
        assert epsilon <= settings.epsilon * _ROUNDING, f"it overspent: {epsilon}"
        if played.summary:
            assert epsilon <= played.summary.privacy.epsilon * _ROUNDING, "it understates epsilon"
        for terminal, cost in costs.items():
            assert cost <= ledgers.get(users[terminal], 0) * _ROUNDING, "a charge was lost"


def _declares_loss_among_peers(summary, clean):
    notes = [note for note in summary.notes if _LOSS.search(note) and note not in clean.notes]
    return bool(notes or summary.work.get("friends_left_out"))


def _check_same(played, expected, absent):
    assert played.published == expected.published, "the published result is wrong"
    for user in played.delivered.keys() - absent:
        assert played.delivered[user] == expected.delivered[user], f"{user}'s output is wrong"
    if played.job.protocol.name == "cdmf":  # a short list of places hides most errors
        scores = played.witness.learning.scores
        assert scores == expected.witness.learning.scores, "the scores are wrong"


def _check_sums(witness):
    for step, (terms, summed) in witness.sums.items():
        unsent = np.zeros(terms.length)
        vectors = np.array([witness.uploads.get((step, one), unsent) for one in summed.terminals])
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True) * terms.scale / terms.clip
        error = np.abs(summed.total - (vectors / np.maximum(lengths, 1)).sum(axis=0)).max()
        rounding = len(vectors) * (1 + np.sqrt(terms.length)) / terms.scale
        assert error < 7 * terms.sigma + rounding, f"the sum of {step} is wrong"


def _check_scores(played):
    """A user's scores are those of some peers' gradients, each added once."""
    seen, settings = played.witness.learning, played.job.settings
    unexplained = {played.users.index(user) for user in played.delivered}
    if settings.route == "tour":
        for me in unexplained:
            assert _close(seen.scores[me], played.witness.tours.scores(seen, me)), "wrong scores"
        return ARITHMETIC
    assert settings.epochs == 1, "a tree's gradients can be told apart for one epoch only"
    trained = sorted(seen.members)
    for size in range(len(trained), 0, -1):
        for heard in itertools.combinations(trained, size):
            if unexplained:
                expected = float_scores(seen, lambda epoch, me, heard=heard: heard)
                unexplained = {
                    me for me in unexplained if not _close(seen.scores[me], expected[me])
                }
    assert not unexplained, f"no set of gradients gives the scores of {unexplained}"
    return ARITHMETIC


def _close(scores, expected):
    return all(abs(score - expected[place]) < TOLERANCE for place, score in scores.items())
