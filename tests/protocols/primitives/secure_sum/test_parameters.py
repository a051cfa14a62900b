from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of, split_budget
from veilmesh.protocols.primitives.secure_sum.parameters import LONGEST, SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings
from veilmesh.protocols.runtime.wire.framing import check_size

SETTINGS, UNPROVED = SumSettings(), SumSettings(no_proofs=True)
EITHER = st.sampled_from([SETTINGS, UNPROVED])
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@quick
@given(
    EITHER, st.integers(1, 3000), st.floats(1e-3, 1e4), st.floats(0, 1e6), st.integers(0, 1 << 32)
)
def test_rounding_never_passes_the_clip_and_keeps_a_short_vector(
    chosen, length, bound, stretch, seed
):
    parameters = SumParameters.plan(chosen, length, bound, cohort=1000)
    vector = np.random.default_rng(seed).normal(size=length)
    vector *= stretch * bound / np.linalg.norm(vector)
    back = parameters.from_words(parameters.to_words(vector, float(np.linalg.norm(vector))))
    assert sum(int(step) ** 2 for step in back * parameters.scale) <= parameters.clip**2
    if stretch < 1:
        assert np.abs(back - vector).max() <= 0.5 / parameters.scale


@quick
@given(EITHER, st.integers(5, 10**8), st.floats(1e-9, 1e3))
def test_noise_is_the_least_that_pays_for_the_clip_and_the_sum_cannot_wrap(chosen, cohort, rho):
    parameters = SumParameters.plan(chosen, 100, 1.0, cohort=cohort, rho=rho)
    assert (
        (parameters.noise - 1) ** 2
        < parameters.clip**2 / (2 * Fraction(rho))
        <= parameters.noise**2
    )
    assert cohort * parameters.clip + 10 * parameters.noise < 2 ** (parameters.bits - 1)


def test_without_proofs_words_widen_only_when_the_cohort_needs_it():
    widths = [SumParameters.plan(UNPROVED, 100, 1.0, cohort=n).bits for n in (10**5, 10**6)]
    assert widths == [32, 64]


@quick
@given(st.floats(-3, 6), st.floats(-30, -3), st.integers(1, 10_000), st.integers(1, LONGEST))
def test_any_budget_is_planned_and_pays_for_both_noise_and_pads(epsilon, delta, rounds, length):
    chosen = SumSettings(epsilon=10**epsilon, delta=10**delta)
    rho = split_budget(chosen.epsilon, chosen.delta, [1, rounds - 1])[0]
    terms = SumParameters.plan(chosen, length, 1.0, cohort=1000, rho=rho)
    terms.check(chosen)
    spent = rounds * terms.clip**2 / (2 * terms.noise**2)
    assert epsilon_of(spent, chosen.delta - rounds * terms.distance) <= chosen.epsilon
    assert terms.rho > 0.99 * rho


@pytest.mark.parametrize("bound", [1e-3, 1000, 1e9])
@pytest.mark.parametrize("cohort", [5, 10**8])
@pytest.mark.parametrize("length", [1, LONGEST])
def test_any_clip_cohort_and_length_is_proved_and_fits_in_a_message(bound, cohort, length):
    terms = SumParameters.plan(SETTINGS, length, bound, cohort=cohort)
    terms.check(SETTINGS)
    assert terms.proved
    check_size(terms.upload_size, "an upload")


@pytest.mark.parametrize(
    ("length", "cohort", "cause"),
    [(10, 1 << 52, "could wrap"), (10, 4, "--min-cohort"), (LONGEST + 1, 10, "entries")],
)
def test_set_up_refuses_what_it_cannot_add(length, cohort, cause):
    with pytest.raises(RunFailed, match=cause):
        SumParameters.plan(SETTINGS, length, 1.0, cohort=cohort)


def test_no_scale_lifts_a_vector_too_small_to_measure_past_the_clip():
    def received(scale):
        return decode(encode(SumParameters(4, 32, scale, 100, 0.01, 5)), SumParameters)

    tiny = np.full(4, 1e-170)  # a crafted fesog model gives gradients like this
    assert tiny @ tiny == 0
    assert not received(1e100).to_words(tiny, 0.0).any()
    with pytest.raises(Invalid):
        received(1e178)
