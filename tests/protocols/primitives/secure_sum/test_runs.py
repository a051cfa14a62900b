import numpy as np
import pytest

from tests.harness import ENGINES
from tests.protocols.primitives.secure_sum.adding import Adding, add, errors
from veilmesh.peers.policy import Policy
from veilmesh.sim.conditions.shaping import LinkConditions


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("dropout", [0.0, 0.3, 0.6])
def test_the_sum_is_exact_whoever_drops_out(engine, dropout):
    link_conditions = LinkConditions(key=bytes(32), dropout=dropout) if dropout else None
    limits = {"quorum": 0.3, "patience": 0.5 if engine == "processes" else 15}
    played = add(
        40, Adding(rounds=2), engine=engine, link_conditions=link_conditions, limits=limits
    )
    assert len(played.published()[-1][0]) == 40 - len(played.missing) == 40 * (1 - dropout)
    assert not errors(played).any()


def test_sampled_cohorts_get_fresh_noise_of_the_promised_size():
    played = add(12, Adding(epsilon=1.0, rounds=4, sample=6, length=5000))
    noise, sigma = errors(played), played.published()[0][2]
    assert sigma == pytest.approx(1024 * 4.045 * 2, rel=0.01)  # four rounds double it
    assert noise.std(axis=1) == pytest.approx([sigma] * 4, rel=0.04)
    assert abs(np.corrcoef(noise)[np.triu_indices(4, 1)]).max() < 0.06


@pytest.mark.parametrize(
    ("epsilon", "lifetime", "work"),
    [(1.0, 16.0, {}), (1.0, np.inf, {"uploads": 6}), (None, 16.0, {"uploads": 6})],
)
def test_a_peer_that_limits_whole_user_privacy_reports_no_counts(
    monkeypatch, epsilon, lifetime, work
):
    monkeypatch.setattr(Policy, "lifetime_budget", lambda *_: lifetime)
    played = add(6, Adding(epsilon=epsilon))
    assert not played.missing
    assert played.meter.work == work
