"""The experimenter's hooks for `dp-mf`."""

from veilmesh.sim.hooks import Hooks

DP_MF = Hooks(
    curve=f"{__name__}.curve:predictions",
    baselines=f"{__name__}.baselines:of_paper",
    no_noise=f"{__name__}.noise:without",
    crowd=f"{__name__}.noise:crowd",
)
