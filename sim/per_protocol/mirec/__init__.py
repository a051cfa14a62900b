"""The experimenter's hooks for `mirec`."""

from veilmesh.sim.hooks import Hooks

MIREC = Hooks(estimate=f"{__name__}.estimate:estimate", scorer=f"{__name__}.scorer:by_interests")
