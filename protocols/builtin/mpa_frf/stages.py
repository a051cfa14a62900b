"""A run's stages, which the collector calls in turn and learns nothing from."""

from typing import NamedTuple

from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings

TREES_AT_ONCE = 8  # so that neither organisation waits for the other, or for the network


class Stage(NamedTuple):
    name: str
    doing: str
    trees: range = range(0)


def stages_of(settings: MpaFrfSettings) -> list[Stage]:
    stages = []
    if settings.uses_groups:
        stages.append(Stage("intersect", "finding the shared users"))
    if settings.method == "static":
        stages.append(Stage("static", "grouping by the partner's static columns"))
    if settings.method == "full":
        stages.append(Stage("label", "clustering active users, and sending their labels"))
        trees = range(settings.vertical_trees)
        for first in trees[::TREES_AT_ONCE]:
            batch = trees[first : first + TREES_AT_ONCE]
            stages.append(Stage("grow", f"growing tree {first + 1} of {len(trees)}", batch))
    return [*stages, Stage("recommend", "reading preferences, and recommending")]
