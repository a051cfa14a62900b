"""Terminals that do not keep to the clip, in whole runs."""

import tracemalloc

import pytest

from tests.harness import ENGINES, crash_at_commit
from tests.protocols.primitives.secure_sum.adding import Adding, add, errors
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.primitives.secure_sum import keyserver, tickets
from veilmesh.protocols.primitives.secure_sum.proof import Challenge, Shape
from veilmesh.sim import generate, run
from veilmesh.sim.adversaries import LOCATIONS
from veilmesh.sim.adversaries.injection import Injection

USERS, LIARS = 12, (2, 7)
HONEST = [terminal for terminal in range(USERS) if terminal not in LIARS]


def lying(name="poison", terminals=LIARS):
    return [Injection(name=name, location=LOCATIONS[name], terminals=terminals)]


@pytest.fixture
def small_batches(monkeypatch):
    """Of five terminals' tickets at most, so that most wait in the store."""
    for module in (keyserver, tickets):
        monkeypatch.setattr(module, "TICKET_BYTES", 5 * Shape.of(8, 1).ticket_size)


@pytest.mark.parametrize(
    ("engine", "name", "keyservers"),
    [*((engine, "poison", 2) for engine in ENGINES), ("virtual", "invalid-poison", 1)],
)
def test_liars_are_named_and_the_sum_is_the_others(engine, name, keyservers):
    played = add(
        USERS, Adding(rounds=2, keyservers=keyservers), engine=engine, adversaries=lying(name)
    )
    assert played.reports.outcome.rejected == list(LIARS)
    assert [terminals for terminals, _, _ in played.published()] == [HONEST] * 2
    assert not errors(played).any()


def test_without_proofs_one_liar_stops_the_run_unnamed():
    with pytest.raises(RunFailed, match="overflowed"):
        add(USERS, Adding(no_proofs=True), adversaries=lying(terminals=(2,)))


def test_too_many_liars_stop_the_run_and_are_named():
    with pytest.raises(RunFailed, match=r"rejected: u00000, u00001, .* failed the proof"):
        add(USERS, adversaries=lying(terminals=tuple(range(7))))


def test_a_liar_within_the_clip_weighs_as_one_terminal():
    played = add(USERS, Adding(length=100), adversaries=lying("subtle-poison", (2,)))
    assert not played.missing
    assert (errors(played) ** 2).sum() ** 0.5 == pytest.approx(1024, abs=60)


@pytest.mark.parametrize("name", ["collector", "keyserver-2"])
@pytest.mark.parametrize("commit", [2, 3, 5, 8])
def test_a_restart_changes_neither_the_noise_nor_who_is_named(small_batches, name, commit):
    settings = Adding(epsilon=1.0, rounds=4, keyservers=2, noise="every-server")
    inject_faults = crash_at_commit(name, commit)
    broken = add(USERS, settings, adversaries=lying(), inject_faults=inject_faults)
    assert inject_faults.happened
    assert broken.reports.outcome.rejected == list(LIARS)
    assert broken.published() == add(USERS, settings, adversaries=lying()).published()


@pytest.mark.wide
def test_the_collector_holds_no_more_tickets_for_a_larger_cohort(monkeypatch):
    batch, accepts = 10 * Shape.of(20_000, 1).ticket_size, Challenge.accepts
    for module in (keyserver, tickets):
        monkeypatch.setattr(module, "TICKET_BYTES", batch)

    def held(users):
        """Of what has arrived, when the first upload does."""
        weighed = []

        def weighing(*given):
            if not weighed:
                decoded = tracemalloc.Filter(True, "*/codec.py")
                traces = tracemalloc.take_snapshot().filter_traces([decoded]).traces
                weighed.append(sum(trace.size for trace in traces))
                tracemalloc.stop()
            return accepts(*given)

        monkeypatch.setattr(Challenge, "accepts", weighing)
        tracemalloc.start()
        assert not errors(add(users, Adding(length=20_000, bound=2048))).any()
        return weighed[0]

    few = held(20)
    assert few > batch
    assert held(100) < few + batch  # all of them would take eight batches more


def test_the_result_names_the_users_and_warns(tmp_path):
    made = generate.ratings(tmp_path, users=40)
    summary = run("dp-bias", made.train, engine="virtual", seed=1, adversary="poison").summary
    assert summary.terminals.rejected == summary.attack.adversaries[0].users
    assert any("2 of 40 users failed the proof" in warning for warning in summary.warnings)


def test_a_delta_too_small_for_proofs_runs_without_them_and_warns(tmp_path):
    made = generate.ratings(tmp_path, users=20)

    def warned(**options):
        summary = run("dp-bias", made.train, engine="virtual", **options).summary
        assert (summary.terminals.finished, summary.privacy.epsilon) == (20, 1)
        return any("no proofs of length" in warning for warning in summary.warnings)

    assert warned(delta=1e-30)
    assert not warned(delta=1e-9)
    assert not warned(delta=1e-30, no_proofs=True)
