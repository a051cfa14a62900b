"""What a run of `mpa-frf` protects, and what it still gives away."""

import json
import math

from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.description import ORGANISATIONS, Budget, Privacy, Weakness

_UNIT = "each organisation's table"
_CATALOGUE = (
    "The items' attributes and the names of columns in the settings are public. The collector and "
    "the key server see when each stage ends. The collector also hears why an organisation "
    "refuses, so chosen settings can test for B's column names and A's highest rating. The "
    "operator also sees bytes, and so sizes."
)
_REASONS = (
    "A user's reasons speak of what their group likes. A group can be as small as two, and "
    "'Someone else liked it' means exactly one person, so a reason can show another user's like."
)
_INTERSECTION = (
    "Both organisations learn which users they share, and how many the other has. A dishonest one "
    "can list ids that it does not hold, and so test whether the other has them. By reordering "
    "its reply, a dishonest B can also learn about one guessable id a run that it never listed."
)
_BUCKETS = (
    "A sees the histograms and who is in each node. From them it can solve for each labelled "
    "user's bucket, one of {buckets}, in B's columns, and the splits narrow down every shared "
    "user's. It is not told columns' names or values, but may guess them. A dishonest A can read "
    "every shared user's buckets. A also learns how many usable columns B has, to within one, "
    "up to 32."
)
_GROUPS = (
    "B sees which shared users are labelled, and so active at A, and who is in each node. From "
    "that it can {learn}. A dishonest B can steer the splits, and so the groups."
)
_WITH_OWN = "work out who shares a group, and who is alike in A's features, but not what they mean"
_STATIC = (
    "A is told each shared user's group under B's static columns. With few values, such as one "
    "for each sex, the group is the value without its name. Whoever writes the plan picks "
    "the columns."
)
_CELLS = (
    "A is told one of {cells} cells for each shared user, which is the true one {kept:.0%} of the "
    "time. Whoever writes the plan picks the columns. A run with another epsilon, other columns or "
    "another number of cells tells more, and is charged again."
)
_UNCOVERED = (
    "Epsilon covers the values in a row of B's. It does not cover whether B has that row, or how "
    "long B takes to read it. A's ratings are sent to nobody."
)
_RELAYED_SIZES = (
    "The relay shows the collector how many users each organisation has, and how many they share."
)
_RELAYED_TREES = (
    "Sizes also show it how many shared users are labelled, and about how many nodes and users "
    "each level of each tree has."
)
_LYING_PARTNER = "A dishonest B can send any cells, and so steer the groups. It sees no result."


def _with_epsilon(settings: MpaFrfSettings, epsilon: float) -> Privacy:
    kept = 1 / (1 + (settings.buckets - 1) * math.exp(-epsilon))
    question = json.dumps(["cells", float(epsilon), settings.buckets, settings.cell_columns])
    cells = _CELLS.format(cells=settings.buckets, kept=kept)
    return Privacy(
        guarantee="row-ldp",
        unit="one row of the partner's table",
        leaks=(_INTERSECTION, cells, _UNCOVERED, _REASONS, _LYING_PARTNER, _CATALOGUE),
        relay_leaks=(_RELAYED_SIZES,),
        budget=Budget(unit="row", allowance=epsilon, lasting=question, payer=ORGANISATIONS[1]),
        trusts=(),
    )


def privacy(settings: MpaFrfSettings) -> Privacy:
    if settings.epsilon is not None:
        return _with_epsilon(settings, settings.epsilon)
    if not settings.uses_groups:
        return Privacy(
            guarantee="no-exchange",
            unit=_UNIT,
            leaks=(_REASONS, _CATALOGUE),
            exact_releases=0,
            trusts=(),
        )
    if settings.method == "static":
        return Privacy(
            guarantee="psi",
            unit=_UNIT,
            leaks=(_STATIC, _INTERSECTION, _REASONS, _CATALOGUE),
            relay_leaks=(_RELAYED_SIZES,),
            weaknesses=("static-groups",),
            exact_releases=1,
            trusts=("partner",),
        )
    to_b = _GROUPS.format(learn=_WITH_OWN if settings.own_features else "guess who shares a group")
    leaks = [_BUCKETS.format(buckets=settings.buckets), to_b, _INTERSECTION, _REASONS, _CATALOGUE]
    weaknesses: tuple[Weakness, ...] = ()
    if settings.plaintext:
        weaknesses = ("plaintext",)
        leaks.insert(0, "Nothing is encrypted: B reads each labelled user's group.")
    elif settings.insecure_key_bits:
        weaknesses = ("short-key",)
        leaks.insert(0, f"B can break a key of {settings.modulus_bits} bits, and read the labels.")
    return Privacy(
        guarantee="none" if weaknesses else "paillier",
        unit=_UNIT,
        leaks=tuple(leaks),
        relay_leaks=(_RELAYED_SIZES, _RELAYED_TREES),
        weaknesses=weaknesses,
        trusts=("partner",),
    )
