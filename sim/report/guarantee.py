"""What each kind of guarantee promises, and on whose word."""

import math

from veilmesh.sim.results.summary import CENTRAL, OURS, PrivacySpent, Summary

_SUREST = 0.999
_CENTRAL_DP = "central-dp"
_NAMES = {
    "edge-ldp": "Local differential privacy for edges",
    "rating-ldp": "Local differential privacy for ratings",
    "row-ldp": "Local differential privacy for the partner's rows",
    "ldp": "Local differential privacy",
    _CENTRAL_DP: "Central differential privacy",
    "secure-sum": "A secure sum",
    "paillier": "Paillier encryption",
    "psi": "A private set intersection",
    "no-exchange": "Exchanging nothing",
}
_MEANS = {
    "edge-ldp": "Each device adds random noise before anything leaves it, so nobody has to be "
    "trusted.",
    "rating-ldp": "Each device adds random noise to its ratings before they leave it, so nobody "
    "has to be trusted.",
    "row-ldp": "The partner adds random noise to the little that it says of each user, once and "
    "for good, so it need not trust the other organisation.",
    _CENTRAL_DP: "The collector can read only totals over many users, with random noise added. "
    "That holds while {honest}.",
    "secure-sum": "The collector can read only totals over several users, while {honest}. "
    "The totals are exact, so nothing limits what they give away.",
    "paillier": "Data is encrypted, and worked on without being opened. That holds only while "
    "those who take part follow the protocol, and the results can still give something away.",
    "psi": "The organisations find the users whom they share without showing each other the rest.",
    "no-exchange": "The organisations exchanged no data about their users.",
    "none": "Whoever receives a message may be able to read users' data from it.",
}
_ONE_KEYSERVER = "the key server is honest and does not side with the collector"
_SEVERAL_SERVERS = {
    "one keyserver": "any one of the key servers is honest and does not side with the collector",
    "one server": "any one server is honest, whether a key server or the collector",
}
_ONE_END = (
    "Each device adds random noise before anything leaves it. The key server is trusted to let "
    "only one end report each friendship."
)


def is_claim(spent: PrivacySpent) -> bool:
    """Whether it rests on the word of a plug-in's author."""
    return spent.claimed_by not in (None, OURS) and spent.guarantee != "none"


def means(summary: Summary) -> str | None:
    """How it protects, which is not known of a plug-in."""
    if summary.engine == CENTRAL or is_claim(summary.privacy) or summary.privacy.epsilon == 0:
        return None
    if "one-end" in summary.privacy.weaknesses:
        return _ONE_END
    spent = summary.privacy
    text = _MEANS.get(spent.guarantee)
    if text and spent.holdout and spent.guarantee.endswith("ldp"):
        text += " The scores of --holdout are the exception."
    # The scoring's servers come last, and must not be taken for the protocol's.
    return text and text.format(honest=_honest((spent.trusts or [])[:1]))


def _honest(trusts: list[str]) -> str:
    return next(filter(None, map(_SEVERAL_SERVERS.get, trusts)), _ONE_KEYSERVER)


def sentence(summary: Summary) -> str:
    spent, text = summary.privacy, _of_protocol(summary)
    if (scoring := spent.holdout) is None:
        return text
    if spent.epsilon is None:
        cost = f"Besides that, --holdout cost epsilon {scoring.epsilon:.4g}"
    else:
        cost = f"That is the whole cost, of which --holdout took {scoring.epsilon:.4g}"
    if is_hollow(scoring.epsilon):
        return f"{text} {cost}. At that epsilon, the sum of scores is promised next to no privacy."
    return (
        f"{text} {cost}. That part hides {scoring.unit} in the sum of scores, while "
        f"{_honest(scoring.trusts)}."
    )


def _of_protocol(summary: Summary) -> str:
    spent = summary.privacy
    if summary.engine == CENTRAL:
        return "Nothing was private: the model was trained in one process."
    if spent.guarantee == "none":
        cause = ": nothing was encrypted" * ("plaintext" in spent.weaknesses)
        return f"This run has no formal privacy guarantee{cause}."
    if spent.epsilon == 0:  # such a run now fails, but an early result may hold one
        return "This run has no guarantee: it declared a budget, and charged nothing to it."
    if is_claim(spent):
        return (
            f"Its author, {spent.claimed_by}, claims this, and veilmesh has not checked what its "
            f"terminals send. {_promise(spent)}"
        )
    return _promise(spent)


def _promise(spent: PrivacySpent) -> str:
    name = _NAMES.get(spent.guarantee, spent.guarantee)
    if spent.epsilon is None:
        return f"{name} protects {spent.unit}, except for what is listed as leaking."
    factor = _factor(spent.epsilon)
    change = f"changing {spent.unit} makes any outcome"
    if spent.guarantee == _CENTRAL_DP:
        change = f"adding or removing {spent.unit} makes any published total or model"
    elif spent.guarantee.endswith("ldp"):
        change = f"changing {spent.unit} makes anything that terminals report"
    text = f"{name} at epsilon {spent.epsilon:.4g}: {change} at most {factor} times more or less"
    if "one-end" in spent.weaknesses:
        return (
            f"{text} likely, unless the key server sides with the collector: epsilon then doubles."
        )
    return f"{text} likely{f', up to a delta of {spent.delta:g}' if spent.delta else ''}."


def _factor(epsilon: float) -> str:
    """An upper limit, so it is rounded up, and with the digits to tell it from 1."""
    if epsilon >= 14:
        return f"e^{epsilon:g}"
    digits = max(0, 2 - math.floor(math.log10(math.expm1(epsilon))))
    return f"{math.ceil(math.exp(epsilon) * 10**digits) / 10**digits:,.{digits}f}"


def is_hollow(epsilon: float | None) -> bool:
    """Whether it is so large that it promises next to nothing."""
    return best_guess(epsilon or 0) > _SUREST


def best_guess(epsilon: float, delta: float = 0.0) -> float:
    """Differential privacy, as the most that a test between two equal hypotheses can achieve."""
    return 1 - (1 - delta) * math.exp(-epsilon) / (1 + math.exp(-epsilon))


def at_most(share: float) -> str:
    """An upper limit, so it is rounded up."""
    return f"{math.ceil(round(1000 * share, 6)) / 10:g}%"


def odds(summary: Summary) -> str | None:
    spent = summary.privacy
    if not spent.epsilon or spent.guarantee == "none" or is_claim(spent):
        return None
    if is_hollow(spent.epsilon):
        return "At this epsilon the guarantee promises next to nothing."
    right = best_guess(spent.epsilon, spent.delta or 0)
    choice, seen = f"Given two equally likely versions of {spent.unit}", "the messages"
    if spent.guarantee == "edge-ldp":
        choice = f"Given even odds that {spent.unit} exists"
    elif spent.guarantee == _CENTRAL_DP:
        choice, seen = f"Given even odds that {spent.unit} was used", "what is published"
    return (
        f"{choice}, someone who studies {seen} guesses right at most {at_most(right)} of the time. "
        "A coin gets 50%."
    )
