"""The experimenter's hooks for `fesog`."""

from veilmesh.sim.hooks import Hooks

FESOG = Hooks(
    curve=f"{__name__}.curve:predictions",
    no_noise=f"{__name__}.noise:without",
    crowd=f"{__name__}.noise:crowd",
)
