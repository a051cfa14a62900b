"""The jargon of a run, for a reader who does not know it. Other names go unglossed."""

from typing import Literal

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
    "a-alone": ("unshared", "the same method, without the partner"),
    "own-mean": ("unshared", "the user's own mean rating"),
    "random": ("unshared", "items picked at random"),
    "louvain": ("unprotected", "standard clustering of the whole graph"),
    "popularity": ("unprotected", "the most popular items"),
    "global-mean": ("unprotected", "the mean of all ratings"),
    "central-biases": ("unprotected", "each user's and item's mean, on pooled data"),
    "central-mf": ("unprotected", "matrix factorisation on pooled data"),
    "central-mf-no-bias": ("unprotected", "matrix factorisation without means"),
    "central-bpr": ("unprotected", "a ranking model on pooled data"),
    "central-ease": ("unprotected", "an item-to-item model on pooled data"),
    "central-item-cf": ("unprotected", "items that often go together, on pooled data"),
    "noised-global-mean": ("other", "the mean of all ratings, noised by a trusted server"),
    "noised-item-mean": ("other", "each item's mean, noised by a trusted server"),
}

# How each guarantee protects, in a sentence or two.
GUARANTEES = {
    "edge-ldp": "Each device adds random noise before anything leaves it, so nobody has to be "
    "trusted. An arc is one link from one user to another.",
    "rating-ldp": "Each device adds random noise to its ratings before they leave it, so nobody "
    "has to be trusted.",
    "central-dp": "The collector can read only totals over many users, with random noise added. "
    "That holds while the key server is honest and does not side with the collector.",
    "secure-sum": "The collector can read only totals over several users, unless the key server "
    "sides with it. The totals are exact, so nothing limits what they give away.",
    "paillier": "Data is encrypted, and worked on without being opened. That holds only while "
    "those who take part follow the protocol, and the results can still give something away.",
    "psi": "The organisations find the users whom they share without showing each other the rest.",
    "no-exchange": "The organisations exchanged no data about their users.",
    "none": "Whoever receives a message may be able to read users' data from it.",
}

WORDS = {
    "terminal": "A member of the network that holds data, such as a user's device; also a peer.",
    "collector": "The server that runs the rounds and gathers answers. It is not trusted.",
    "key server": "A second server, which holds keys. It is trusted to follow the protocol.",
    "operator": "Whoever starts a run and gets its result.",
    "host": "A process that plays one terminal or many.",
    "baseline": "A simpler method, scored on the same data for comparison.",
    "held back": "Hidden from the protocol, so that its guesses can be scored.",
    "round": "One question from the collector, and the answers to it.",
    "epoch": "One pass of training over all the data.",
    "gradient": "The change to a model that one user's data asks for.",
    "cohort": "The users whose answers are added into one total.",
    "epsilon": "How much can be learned despite the noise. Smaller is more private; 0 is nothing.",
    "seed": "A number that fixes all randomness, so that a run can be repeated.",
}


def metric(name: str) -> str:
    stem, _, top = name.removesuffix(" sampled").partition("@")
    meaning = _METRICS.get(stem, "").format(top=top or "few")
    return meaning + ", out of a sample of items" * bool(meaning and name.endswith(" sampled"))


def baseline(name: str) -> tuple[Kind, str]:
    """Its kind, and what it is."""
    return _BASELINES.get(name, ("unprotected" if name.startswith("central") else "other", ""))
