"""The experimenter's hooks for `dp-places`."""

from veilmesh.sim.hooks import Hooks

DP_PLACES = Hooks(no_noise=f"{__name__}.noise:without", crowd=f"{__name__}.noise:crowd")
