"""The picture of a clustering. It is given the published output and nothing else."""

from collections import Counter

from veilmesh.protocols.core.outputs import Clustering
from veilmesh.sim.results.pictures import Clusters, Stage

MOST_DRAWN = 12


def draw(published: Clustering) -> Clusters:
    """A collector is not trusted, and may give no stages or links, or some that do not fit."""
    sizes = Counter(published.clusters)
    drawn = dict(sizes.most_common(MOST_DRAWN))

    def covers(values: list[int] | list[float] | list[list[float]]) -> bool:
        return all(0 <= cluster < len(values) for cluster in drawn)

    stages = [
        Stage(
            name=stage.name,
            sure=(sure := [stage.sure[cluster] for cluster in drawn]),
            sure_elsewhere=sum(stage.sure) - sum(sure),
            moved=stage.moved,
        )
        for stage in published.stages
        if covers(stage.sure) and min(stage.sure) >= 0
    ]
    links = published.links
    if not (covers(links) and all(covers(row) and all(0 <= s <= 1 for s in row) for row in links)):
        links = []
    return Clusters(
        names=[str(cluster) for cluster in drawn],
        sizes=list(drawn.values()),
        nodes=sizes.total(),
        links=[[links[row][column] for column in drawn] for row in drawn] if links else [],
        stages=stages,
    )
