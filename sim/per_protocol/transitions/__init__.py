"""The experimenter's hooks for `dp-transitions`."""

from dataclasses import replace

from veilmesh.sim.hooks import Hooks
from veilmesh.sim.tasks import OF_SEQUENCES

KIND = replace(OF_SEQUENCES, location=f"{__name__}.task:TransitionsTask")

DP_TRANSITIONS = Hooks(
    no_noise=f"{__name__}.noise:without",
    crowd=f"{__name__}.noise:crowd",
    task=f"{__name__}:KIND",
    warning_words=("no transitions",),
)
