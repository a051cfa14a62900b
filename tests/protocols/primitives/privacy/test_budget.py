import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.primitives.privacy.budget import ColumnAccountant, remainder

repeatable = settings(derandomize=True, database=None, deadline=None)


@repeatable
@given(st.lists(st.tuples(st.sets(st.integers(0, 5)), st.floats(0.01, 1.2)), max_size=20))
def test_the_ledger_refuses_exactly_what_a_sum_a_column_would(queries):
    ledger, spent = ColumnAccountant.unspent(6, 1.0), [Fraction(0)] * 6
    for named, epsilon in queries:
        columns = np.array(sorted(named), np.int64)
        then = [total + Fraction(epsilon) * (at in named) for at, total in enumerate(spent)]
        if max(then) > 1:
            with pytest.raises(Refused, match="past its budget"):
                ledger.after(columns, epsilon)
        else:
            ledger, spent = ledger.after(columns, epsilon), then
        assert ledger.largest == float(max(spent))


def test_a_charge_too_small_for_floating_point_still_counts():
    full = ColumnAccountant.unspent(1, 1.0).after(np.array([0]), 1.0)
    with pytest.raises(Refused):
        full.after(np.array([0]), 1e-30)


def test_hundreds_of_distinct_totals_stay_apart():
    ledger = ColumnAccountant.unspent(512, 512.0)
    for bit in range(9):
        ledger = ledger.after(np.flatnonzero(np.arange(512) >> bit & 1), 2.0**bit)
    assert ledger.after(np.array([300]), 212.0).largest == 512
    with pytest.raises(Refused):
        ledger.after(np.array([301]), 212.0)


@pytest.mark.parametrize(("columns", "cause"), [([1, 1], "twice"), ([3], "unk"), ([-1], "unk")])
def test_repeated_and_unknown_columns_are_refused(columns, cause):
    with pytest.raises(Refused, match=cause):
        ColumnAccountant.unspent(3, 1.0).after(np.array(columns), 0.1)


@pytest.mark.parametrize("epsilon", [math.nan, math.inf, 0.0, -1.0])
def test_no_query_earns_budget_back(epsilon):
    with pytest.raises(Refused, match="finite and positive"):
        ColumnAccountant.unspent(3, 1.0).after(np.array([0]), epsilon)


@repeatable
@given(st.floats(1e-6, 1e6), st.floats(1e-6, 0.9))
def test_the_remainder_is_all_that_can_still_be_spent(allowance, share):
    column = np.array([0])
    ledger = ColumnAccountant.unspent(1, allowance).after(column, allowance * share)
    left = remainder(allowance, allowance * share)
    ledger.after(column, left)
    with pytest.raises(Refused):
        ledger.after(column, math.nextafter(left, math.inf))
