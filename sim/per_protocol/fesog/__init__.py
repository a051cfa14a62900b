"""The experimenter's hooks for `fesog`."""

from veilmesh.sim.hooks import Hooks

FESOG = Hooks(curve=f"{__name__}.curve:predictions")
