"""The experimenter's hooks for `cdmf`."""

from veilmesh.sim.hooks import Hooks

CDMF = Hooks(
    estimate=f"{__name__}.estimate:estimate",
    curve=f"{__name__}.replay:replay",
    paillier=True,
    warning_words=("overflowed", "learned alone", "was left out"),
)
