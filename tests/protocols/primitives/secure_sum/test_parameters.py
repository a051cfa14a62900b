from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.primitives.secure_sum.parameters import LONGEST, SumParameters

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@quick
@given(st.integers(1, 3000), st.floats(1e-3, 1e4), st.floats(0, 1e6), st.integers(0, 1 << 32))
def test_rounding_never_passes_the_clip_and_keeps_a_short_vector(length, bound, stretch, seed):
    parameters = SumParameters.plan(length, bound, cohort=1000, min_cohort=5)
    vector = np.random.default_rng(seed).normal(size=length)
    vector *= stretch * bound / np.linalg.norm(vector)
    back = parameters.from_words(parameters.to_words(vector, float(np.linalg.norm(vector))))
    assert sum(int(step) ** 2 for step in back * parameters.scale) <= parameters.clip**2
    if stretch < 1:
        assert np.abs(back - vector).max() <= 0.5 / parameters.scale


@quick
@given(st.integers(5, 10**8), st.floats(1e-9, 1e3))
def test_noise_is_the_least_that_pays_for_the_clip_and_the_sum_cannot_wrap(cohort, rho):
    parameters = SumParameters.plan(100, 1.0, cohort=cohort, min_cohort=5, rho=rho)
    assert (
        (parameters.noise - 1) ** 2
        < parameters.clip**2 / (2 * Fraction(rho))
        <= parameters.noise**2
    )
    assert cohort * parameters.clip + 10 * parameters.noise < 2 ** (parameters.bits - 1)


def test_words_widen_only_when_the_cohort_needs_it():
    widths = [SumParameters.plan(100, 1.0, cohort=n, min_cohort=5).bits for n in (10**5, 10**6)]
    assert widths == [32, 64]


@pytest.mark.parametrize(
    ("length", "cohort", "cause"),
    [(10, 1 << 52, "could wrap"), (10, 4, "--min-cohort"), (LONGEST + 1, 10, "entries")],
)
def test_set_up_refuses_what_it_cannot_add(length, cohort, cause):
    with pytest.raises(RunFailed, match=cause):
        SumParameters.plan(length, 1.0, cohort=cohort, min_cohort=5)


def test_no_scale_lifts_a_vector_too_small_to_measure_past_the_clip():
    def received(scale):
        return decode(encode(SumParameters(4, 32, scale, 100, 0.01, 5)), SumParameters)

    tiny = np.full(4, 1e-170)  # a crafted fesog model gives gradients like this
    assert tiny @ tiny == 0
    assert not received(1e100).to_words(tiny, 0.0).any()
    with pytest.raises(Invalid):
        received(1e178)
