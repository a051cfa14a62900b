"""Units of privacy that are less than a user's whole data."""

import numpy as np
import pytest
from msgspec.structs import replace

from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import Part, SumSettings

MARK = Part("mark", "one mark", 1.0)


def test_a_part_is_noised_for_its_sensitivity_and_not_for_the_clip():
    whole = SumParameters.plan(SumSettings(), 500, 16.0, cohort=100, rho=0.5)
    priced = whole.priced_for(MARK)
    assert (whole.sigma, priced.sigma) == pytest.approx((16, 1), rel=0.01)
    assert (whole.cost(None), priced.cost(MARK)) == pytest.approx((0.5, 0.5), rel=1e-14)
    assert whole.priced_for(None) == whole


@pytest.mark.parametrize("scale", [0.3, 7.7, 100.1, 4096.0])
def test_the_cost_covers_clipping_and_rounding_at_any_scale(scale):
    planned = SumParameters.plan(SumSettings(), 200, 4.0, cohort=10, rho=0.5)
    terms = replace(planned, scale=scale, clip=int(4 * scale) + 20)

    def steps(count):
        marks = 1.0 * (np.arange(200) < count)
        return terms.from_words(terms.to_words(marks, count**0.5)) * scale

    furthest = max(np.linalg.norm(steps(count + 1) - steps(count)) for count in range(200))
    assert furthest**2 / (2 * terms.noise**2) <= terms.cost(MARK)
