"""The experimenter's hooks for `dp-cooccurrence`."""

from veilmesh.sim.hooks import Hooks

DP_COOCCURRENCE = Hooks(no_noise=f"{__name__}.noise:without", crowd=f"{__name__}.noise:crowd")
