"""What a run with given settings promises, and what it still gives away, worst first."""

from dataclasses import replace

from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.description import Privacy
from veilmesh.protocols.primitives.secure_sum.settings import sum_privacy

_PAIRS = (
    "The collector gets the exact ItemCF table, which shows baskets: most pairs in it come from "
    "one user, with a weight that gives their number of items. Every terminal gets each item's "
    "nearest neighbours in it."
)
_ROWS = (
    "The rows of a summed gradient show which items the round's cohort has. Cohorts are known and "
    "change each epoch, so a collector that only watches can name many of each user's items, "
    "and often which came first and last."
)
_CHOSEN = (
    "The collector picks each round's cohort and model. A dishonest one can craft a model, or a "
    "cohort of its accomplices, so that a sum shows one user's items and their order."
)
_GRAPH = (
    "Each graph sum is the table of items that share users, times embeddings that the collector "
    "knows. Together they give much of that table, and a rare item's row links its user's items. "
    "Terminals are sent such sums, or embeddings made from them, so any user may recover the "
    "items of someone who has an item that nobody else has."
)
_CENSUS = (
    "Everyone learns exactly how many users have each item. The collector learns each epoch's "
    "total validation score."
)
_TIMING = (
    "How long a terminal takes hints at the length of its sequence, and the operator gets each "
    "host's exact count of examples."
)


def privacy(settings: MirecSettings) -> Privacy:
    worst = (*[_PAIRS] * settings.sums_pairs, _ROWS, _CHOSEN, *[_GRAPH] * bool(settings.graph_sums))
    summed = sum_privacy(settings, *worst)
    return replace(
        summed,
        leaks=(*summed.leaks, _CENSUS, _TIMING),
        trusts=(*(summed.trusts or ()), "peers") if settings.graph_sums else summed.trusts,
    )
