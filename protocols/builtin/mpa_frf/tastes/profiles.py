"""Each group's preferences, in words."""

from itertools import groupby

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.records import Attribute, GroupProfile, Leaning
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Coding
from veilmesh.protocols.builtin.mpa_frf.tastes.preferences import Preferences
from veilmesh.protocols.builtin.mpa_frf.tastes.reasons import label
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions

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
