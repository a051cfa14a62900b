"""What a run of secure sums guarantees, and what it does not."""

from veilmesh.protocols.core.description import WHOLE_USER, Budget, Privacy
from veilmesh.protocols.primitives.secure_sum.settings import SAFE_COHORT, AnySumSettings

NON_FINITE = "non_finite_uploads"  # a counter under `work`, which the operator sees

_ALWAYS = (
    "Who took part in each round is visible.",
    "If the collector and the key server collude, they can read every upload, with no noise.",
    "One lying terminal can spoil a sum, and nobody can tell which.",
)
_EXACT = (
    "A sum without noise is not differential privacy: two rounds whose cohorts differ by one "
    "terminal expose that one. No ledger counts or limits such a run."
)
_NOISED = (
    "Epsilon compares a user's data with an upload of zeros. Between two different sets of data "
    "the distance can double, which at the default delta turns an epsilon of 1 into 2.14.",
    "Epsilon does not cover time. The collector sees how long each answer takes, and the operator "
    "each host's CPU time; both grow with the user's data.",
)


def sum_privacy(settings: AnySumSettings, *leaks: str) -> Privacy:
    """`leaks` are the protocol's own."""
    budget = None
    if settings.epsilon is not None:
        budget = Budget(unit=WHOLE_USER, allowance=settings.epsilon, delta=settings.delta)
    return Privacy(
        guarantee="central-dp" if budget else "secure-sum",
        unit="one user's whole data" if budget else "one user's upload, among a round's cohort",
        leaks=(*leaks, *(_NOISED if budget else [_EXACT]), *_ALWAYS),
        budget=budget,
        weaknesses=("small-cohort",) if settings.min_cohort < SAFE_COHORT else (),
        cohort=settings.min_cohort,
    )
