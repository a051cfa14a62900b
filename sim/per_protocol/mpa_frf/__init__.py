"""The experimenter's hooks for `mpa-frf`, which has a task of its own."""

from veilmesh.sim.hooks import Hooks
from veilmesh.sim.tasks import TaskKind

EXPLAINED = TaskKind(
    f"{__name__}.task:ExplainedTask",
    ("items", "partner", "test", "holdout", "folds", "common_split"),
)
MPA_FRF = Hooks(
    task=f"{__name__}:EXPLAINED", no_noise=f"{__name__}.baselines:without_noise", paillier=True
)
