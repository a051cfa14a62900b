"""What a run with given settings promises, and what it still gives away, worst first."""

from dataclasses import replace

from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.description import Privacy
from veilmesh.protocols.primitives.secure_sum.settings import sum_privacy

_GRAPH = "Who is friends with whom is in the run's plan, which every role reads."
_TIMING = (
    "How long a terminal takes hints at how many ratings it has, and the operator gets each "
    "host's exact counts of examples and of gradients that were not finite."
)
_PROBES = (
    "A dishonest collector can craft each epoch's model, and the last, so that the time of the "
    "answer shows whether the user has an item that it chose."
)
_COUNTS = (
    "A host with no limit on its budget, as under `veilmesh run`, gives the operator exact counts "
    "of examples and of gradients that were not finite. Other hosts count neither."
)
_PAPER = (
    "The collector gets each terminal's gradient in clear, and can solve it for the ratings. The "
    "noise is a share of the gradient's own size, so it amounts to no epsilon.",
    "An upload names the user's items. The pseudo-items among them change every round, so two "
    "rounds tell them apart.",
    "The collector holds every user's embedding and sends it to every terminal, so anyone can "
    "compute much of anyone's predictions. The published model has every item's embedding.",
    _GRAPH,
    "A lying terminal can steer the model, and its friends' embeddings.",
    _TIMING,
)
_CHOSEN = (
    "The collector picks each round's cohort and model. A dishonest one can craft a model, or a "
    "cohort of its accomplices, so that a sum shows one user's items and ratings."
)
_LONE = (
    "An item that one user of a cohort rated shows that user's error and representation in the "
    "sum, which links their items. The rounds in which those items move can then name the user."
)
_EMBEDDINGS = (
    "Friends get a user's embedding, unnoised, each epoch. It is a fit to that user's ratings: "
    "with few ratings, or a model that the collector crafted, a friend can solve it for them. "
    "The operator's plan says who the friends are, and no terminal checks it."
)
_CENSUS = (
    "The collector learns exactly how many users rated each item, and the mean of users' means. "
    "Everyone learns which items are the most popular."
)
_RELAYED = (
    "The relay shows the collector which friends each user asks. An answer's size shows whether "
    "the friend has an embedding yet, and so, once it has trained, whether it has any rating."
)
_LYING_FRIEND = "A lying friend can shift a user's predictions; the length of its lie is capped."


def privacy(settings: FesogSettings) -> Privacy:
    if settings.method == "paper":
        return Privacy(
            guarantee="none", unit="one user's ratings", leaks=_PAPER, weaknesses=("plaintext",)
        )
    summed = sum_privacy(settings)
    if settings.epsilon is not None:
        return replace(summed, leaks=(_PROBES, _GRAPH, *summed.leaks, _COUNTS))
    talks = settings.shares_embeddings
    worst = (_CHOSEN, _LONE, *[_EMBEDDINGS] * talks, _GRAPH)
    return replace(
        summed,
        leaks=(*worst, *summed.leaks, _CENSUS, *[_LYING_FRIEND] * talks, _TIMING),
        relay_leaks=(_RELAYED,) * talks,
        trusts=(*(summed.trusts or ()), "peers") if talks else summed.trusts,
    )
