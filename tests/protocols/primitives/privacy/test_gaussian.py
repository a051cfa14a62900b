import math

import numpy as np
import pytest
from scipy import stats

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.gaussian import LARGEST_SIGMA, discrete_gaussian
from veilmesh.protocols.primitives.privacy.zcdp import ORDERS, epsilon_of, split_budget


def draws(sigma, count):
    return discrete_gaussian(Random.from_seed(1, "gaussian"), sigma, count)


@pytest.mark.parametrize("sigma", [1, 2, 7])
def test_small_sigmas_follow_the_exact_law(sigma):
    values = np.arange(-20 * sigma, 20 * sigma + 1)
    law = np.exp(-(values**2) / (2 * sigma**2))
    edge, count = 3 * sigma, 200_000
    expected = np.bincount(values.clip(-edge, edge) + edge, law / law.sum() * count)
    observed = np.bincount(draws(sigma, count).clip(-edge, edge) + edge)
    assert stats.chisquare(observed, expected).pvalue > 0.001


@pytest.mark.parametrize("sigma", [10**6, LARGEST_SIGMA])
def test_large_sigmas_are_normal_with_uniform_low_bits(sigma):
    noise = draws(sigma, 50_000)
    assert stats.kstest(noise / sigma, "norm").pvalue > 0.001
    assert stats.chisquare(np.bincount(noise % 16)).pvalue > 0.001


@pytest.mark.parametrize("sigma", [0, LARGEST_SIGMA + 1])
def test_a_sigma_out_of_range_is_refused(sigma):
    with pytest.raises(ValueError, match="sigma"):
        draws(sigma, 1)


@pytest.mark.parametrize("epsilon", [1e-3, 0.01, 1, 3, 100, 1e6])
@pytest.mark.parametrize("delta", [1e-3, 1e-5, 1e-12, 1e-30])
def test_the_collectors_calibration_spends_what_a_terminal_and_dp_accounting_allow(epsilon, delta):
    rhos = split_budget(epsilon, delta, [1, 4, 4])
    assert rhos[1] == rhos[2] == pytest.approx(4 * rhos[0])
    assert (1 - 1e-9) * epsilon <= epsilon_of(sum(rhos), delta) <= epsilon
    dp_accounting = pytest.importorskip("dp_accounting")
    reference = dp_accounting.rdp.RdpAccountant(ORDERS)
    for rho in rhos:
        reference.compose(dp_accounting.dp_event.ZCDpEvent(rho))
    assert reference.get_epsilon(delta) == pytest.approx(epsilon, rel=1e-9)


@pytest.mark.parametrize("rho", [0.001, 0.03, 1])
def test_a_ledger_never_shows_less_than_the_exact_epsilon_of_dp_accounting(rho):
    dp_accounting = pytest.importorskip("dp_accounting")
    exact = dp_accounting.get_epsilon_gaussian(1 / math.sqrt(2 * rho), 1e-5)
    assert exact <= epsilon_of(rho, 1e-5) <= 1.15 * exact
