"""The experimenter's hooks for `dp-bias`."""

from veilmesh.sim.hooks import Hooks

DP_BIAS = Hooks(no_noise=f"{__name__}.noise:without", crowd=f"{__name__}.noise:crowd")
