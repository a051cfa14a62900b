"""The experimenter's hooks for the clustering protocols."""

from veilmesh.sim.hooks import Hooks

DGC_LDP = Hooks(
    estimate=f"{__name__}.estimate:dgc_ldp",
    no_noise=f"{__name__}.noise:dgc_ldp",
    warning_words=("a guess",),
)
LF_GDPR = Hooks(estimate=f"{__name__}.estimate:lf_gdpr", no_noise=f"{__name__}.noise:lf_gdpr")
LDPGEN = Hooks(estimate=f"{__name__}.estimate:ldpgen", no_noise=f"{__name__}.noise:ldpgen")
