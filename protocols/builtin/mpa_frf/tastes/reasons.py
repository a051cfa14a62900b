"""Tastes in words: why an item was recommended to its user, and what each group prefers."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.records import Attribute, GroupProfile, Leaning
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Coding
from veilmesh.protocols.builtin.mpa_frf.tastes.preferences import Preferences
from veilmesh.protocols.builtin.mpa_frf.tastes.scoring import Fans, Parts
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions

POPULARITY = -1  # among the attributes that `named` gives
NO_REASON = "Nothing that you liked points to it; it only fills the list."

_POPULAR = {
    Fans.FEW: "Someone else liked it.",
    Fans.EVERYONE: "Popular among users in general.",
    Fans.GROUP: "Popular among {who}.",
}
_VALUED = "ones whose "
_MOST_ATTRIBUTES = 2
_OF_SCORE = 0.1  # a part is named if it is this much of all that counted for the item
_OF_LEADER = 0.5  # and, for an attribute, this much of the leading attribute's
_OF_PART = 0.25  # the user, or their group, is named if this much of the part is theirs
_OFTEN = 0.2  # of the user's likes, and two at least


def named(parts: Parts) -> list[list[int]]:
    """For each item, the attributes that carried it, largest first."""
    tastes = parts.own + parts.group
    sizes = np.column_stack([tastes, parts.popular]).clip(min=0)
    least = np.minimum(_OF_SCORE * sizes.sum(axis=1), sizes.max(axis=1)).clip(min=1e-9)
    leaders = np.argsort(-tastes, axis=1, kind="stable")[:, :_MOST_ATTRIBUTES]
    chosen = []
    for size, floor, best in zip(sizes.tolist(), least.tolist(), leaders.tolist(), strict=True):
        causes = [at for at in best if size[at] >= _OF_LEADER * size[best[0]]] + [POPULARITY]
        ranked = sorted(causes, key=size.__getitem__, reverse=True)
        chosen.append([at for at in ranked if size[at] >= floor])
    return chosen


def explain(
    coding: Coding, liked: Positions, items: Positions, parts: Parts, *, by_taste: bool = True
) -> list[str]:
    """`by_taste` is false if groups came from static columns, which say nothing of tastes."""
    others = "people with tastes like yours" if by_taste else "people like you"
    likes = np.bincount(coding.values[liked].ravel(), minlength=len(coding.shares))

    def clause(row: int, cause: int) -> _Clause:
        if cause == POPULARITY:
            return _Clause(_POPULAR[parts.fans[row]], "")
        own, group = parts.own[row, cause], parts.group[row, cause]
        enough = _OF_PART * (own + group)
        count = likes[coding.values[items[row], cause]]
        return _clause(
            coding.attributes[cause],
            coding.codes[items[row], cause],
            likes=count if own >= enough else None,
            often=count >= max(2, _OFTEN * len(liked)),
            others=group >= enough,
        )

    return [
        _joined((clause(row, cause) for cause in causes), others) or NO_REASON
        for row, causes in enumerate(named(parts))
    ]


def label(attribute: Attribute) -> str:
    """A column called `has_tow_bar` is about a tow bar."""
    return re.sub("(?i)^(is|has)_(?=.)", "", attribute.name).replace("_", " ")


class _Clause(NamedTuple):
    sentence: str  # with {who} for the group, and {} for the thing, whose text is the catalogue's
    thing: str


def _joined(clauses: Iterable[_Clause], others: str) -> str:
    sentences: list[str] = []
    for template, alike in groupby(clauses, lambda clause: clause.sentence):
        who = "they" if sentences and others in sentences[-1].lower() else others
        # Flags first, or one would read as the end of "ones whose year is 1982 to 1989".
        things = sorted((c.thing for c in alike), key=lambda thing: thing.startswith(_VALUED))
        between = ", and " if " " in things[0] else " and "
        sentences.append(template.format(between.join(things), who=who, Who=who.capitalize()))
    return " ".join(sentences)


def _clause(
    attribute: Attribute, code: int, *, likes: int | None, often: bool, others: bool
) -> _Clause:
    """`likes` counts the user's likes with this value, or is None if only the group leans to it."""
    name = label(attribute)
    if code == len(attribute.values):  # only a plain forest gives a blank any credit
        return _Clause("It lists no {} that you tend to pass over.", name)
    if attribute.kind == "flag" and code == 0:
        # Of likes only: the user may never have been offered one, let alone passed it over.
        if likes is None:
            return _Clause("{Who} lean to ones without {}, as this is.", name)
        mine = "Your likes lean to ones without {}, as this is"
        return _Clause(mine + ("; {who} lean that way too." if others else "."), name)
    value = attribute.values[code]
    thing = name if attribute.kind == "flag" else f"{_VALUED}{name} is {value}"
    if likes is None:
        return _Clause("{Who} like {}.", thing)
    if likes:
        mine = "You often like {}" if often else "You have already liked {}"
    elif attribute.kind == "number":
        mine = "What you liked comes close to {}"
    else:  # again only a plain forest, by ruling other values out
        mine = "You pass over others more than {}"
    return _Clause(mine + ("; {who} like that too." if others else "."), thing)


_MOST_VALUES = 3
_CLEAR = 0.05  # a liking nearer to the average is not worth a word


def profiles(coding: Coding, of_groups: Preferences, groups: Positions) -> list[GroupProfile]:
    def leanings(weights: Floats, likings: Floats) -> list[Leaning]:
        return [
            _leaning(
                coding.attributes[at], weights[at], likings[coding.starts[at] : coding.blanks[at]]
            )
            for at in np.argsort(-weights, kind="stable")
            if weights[at] > 0
        ]

    rows = zip(np.bincount(groups).tolist(), of_groups.weights, of_groups.likings, strict=True)
    return [GroupProfile(size=size, leanings=leanings(*row)) for size, *row in rows if size]


def _leaning(attribute: Attribute, weight: float, likings: Floats) -> Leaning:
    def strongest(signed: Floats) -> list[str]:
        if attribute.kind == "flag":  # its "no" says the same again
            return [label(attribute)] if signed[1] - signed[0] > _CLEAR else []
        if attribute.kind == "number":
            runs = groupby(zip(attribute.values, signed > _CLEAR, strict=True), lambda bin: bin[1])
            return [_spanning([name for name, _ in run]) for clear, run in runs if clear]
        order = np.argsort(-signed, kind="stable")[:_MOST_VALUES]
        return [attribute.values[at] for at in order if signed[at] > _CLEAR]

    liked, disliked = strongest(likings), strongest(-likings)
    return Leaning(attribute=label(attribute), weight=float(weight), liked=liked, disliked=disliked)


def _spanning(bins: list[str]) -> str:
    ends = bins[0].split(" to ")[0], bins[-1].split(" to ")[-1]
    return " to ".join(dict.fromkeys(ends))
