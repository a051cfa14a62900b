"""The jargon of a run, for a reader who does not know it. Other names go unglossed."""

import re
from typing import Literal

from veilmesh.sim.results.summary import NO_NOISE

Kind = Literal["unshared", "unprotected", "other"]

_METRICS = {
    "ami": "how well the clusters match the true groups: 1 is a perfect match, and 0 is chance",
    "ari": "how often two users are rightly put together or apart: 1 is always, and 0 is chance",
    "modularity": "how many more links stay inside clusters than chance would keep there: 0 is "
    "none more, and 1 is the limit",
    "louvain_ami": "AMI, with the clusters that louvain found standing in for true groups",
    "louvain_ari": "ARI, likewise",
    "rmse": "the typical error of a predicted rating, in points of the rating scale",
    "mae": "the mean error of a predicted rating, with no extra weight on large ones",
    "recall": "the share of a user's held-back items that appear among their top {top} "
    "recommendations, from 0 to 1",
    "precision": "the share of a user's top {top} recommendations that are among their held-back "
    "items, from 0 to 1",
    "hr": "the share of users whose held-back item is among their top {top} recommendations",
    "ndcg": "how near the top of a user's {top} recommendations their held-back items come: 1 is "
    "first, and 0 is absent",
    "mrr": "one over the rank of a user's held-back item, or 0 outside their top {top}",
    "f1": "precision and recall in one figure, from 0 to 1",
    "group_accuracy": "the share of held-back users who were placed in their own group",
    "coverage": "the share of the catalogue that is recommended to somebody",
    "popularity": "the share of users who already have a typical recommended item",
}

_BASELINES: dict[str, tuple[Kind, str]] = {
    "one-cluster": ("unshared", "everyone in one cluster"),
    "nearest": ("unshared", "the places nearest the user"),
    "own-area": ("unshared", "places near those that the user goes to"),
    "own-courses": ("unshared", "the rest of the user's own courses"),
    "a-alone": ("unshared", "the same method, without the partner"),
    "own-mean": ("unshared", "the user's own mean rating"),
    "own-mean-shrunk": ("unshared", "their own mean, drawn to a fixed guess"),
    "random": ("unshared", "items picked at random"),
    "majority-group": ("unshared", "everyone in the largest group"),
    NO_NOISE: ("unprotected", "the same method, without noise"),
    "louvain": ("unprotected", "standard clustering of the whole graph"),
    "popularity": ("unprotected", "the most popular items"),
    "global-mean": ("unprotected", "the mean of all ratings"),
    "central-biases": ("unprotected", "each user's and item's mean, on pooled data"),
    "central-mf": ("unprotected", "matrix factorisation on pooled data"),
    "central-mf-no-bias": ("unprotected", "matrix factorisation without means"),
    "central-bpr": ("unprotected", "a ranking model on pooled data"),
    "central-ease": ("unprotected", "an item-to-item model on pooled data"),
    "central-item-cf": ("unprotected", "items that often go together, on pooled data"),
    "item-biases": ("other", "the run's own rating of each item, the same for everyone"),
    "newcomer-list": ("other", "the run's own list for a user with no rows"),
    "noised-global-mean": ("other", "the mean of all ratings, noised by a trusted server"),
    "noised-item-mean": ("other", "each item's mean, noised by a trusted server"),
}

_WORDS = {
    "terminal": "A member of the network that holds data, such as a user's device; also a peer.",
    "collector": "The server that runs the rounds and gathers answers. It is not trusted.",
    "key server": "A second server, which holds keys. It is trusted to follow the protocol.",
    "operator": "Whoever starts a run and gets its result.",
    "host": "A process that plays one terminal or many.",
    "baseline": "Another method, scored on the same data for comparison.",
    "held back": "Hidden from the protocol, so that its guesses can be scored.",
    "round": "One question from the collector, and the answers to it.",
    "epoch": "One pass of training over all the data.",
    "gradient": "The change to a model that one user's data asks for.",
    "cohort": "The users whose answers are added into one total.",
    "epsilon": "How much can be learned despite the noise. Smaller is more private; 0 is nothing.",
    "delta": "A small allowance for the chance that epsilon's bound fails.",
    "ledger": "Each terminal's own record of how much privacy it has spent.",
    "quorum": "The fewest answers with which a round may go on.",
    "node": "One user of a graph.",
    "arc": "One link from one user to another.",
    "degree": "How many links a user has.",
    "embedding": "A few numbers that stand for a user or an item in a model.",
    "tour": "A walk through a group of friends, in which each adds to an encrypted total.",
    "oracle": "A service that opens whatever it is sent, and so can be made to open a secret.",
    "seed": "A number that fixes all randomness, so that a run can be repeated.",
}


def words_in(text: str) -> dict[str, str]:
    """Those that a page uses, with their meanings."""
    return {
        word: meaning
        for word, meaning in _WORDS.items()
        if re.search(rf"\b{word.replace(' ', '[ -]')}(s|ed)?\b", text, re.IGNORECASE)
    }


def metric(name: str) -> str:
    stem, _, top = name.removesuffix(" sampled").partition("@")
    meaning = _METRICS.get(stem, "").format(top=top or "few")
    return meaning + ", out of a sample of items" * bool(meaning and name.endswith(" sampled"))


def baseline(name: str) -> tuple[Kind, str]:
    """Its kind, and what it is."""
    by_prefix: dict[str, Kind] = {"central": "unprotected", "unshared": "unshared"}
    return _BASELINES.get(name, (by_prefix.get(name.partition("-")[0], "other"), ""))
