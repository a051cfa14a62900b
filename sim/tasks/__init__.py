"""What the experimenter does around a protocol: split, score and compare with baselines."""

import pkgutil

from veilmesh.sim.tasks.base import Task

_TASKS = {
    "clustering": "veilmesh.sim.tasks.clustering:ClusteringTask",
    "explained": "veilmesh.sim.tasks.explained:ExplainedTask",
    "places": "veilmesh.sim.tasks.places:PlacesTask",
    "ratings": "veilmesh.sim.tasks.ratings:RatingsTask",
    "sequences": "veilmesh.sim.tasks.sequences:SequencesTask",
    "top-n": "veilmesh.sim.tasks.top_n:TopNTask",
}


def find_task(name: str) -> type[Task]:
    task: type[Task] = pkgutil.resolve_name(_TASKS[name])
    return task
