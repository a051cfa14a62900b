"""Which big-number arithmetic a run's processes used, and whether a faster one exists."""

from typing import Any

from veilmesh.protocols.core.arithmetic import FASTEST_FIRST, VARIABLE, Arithmetic
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import listed
from veilmesh.protocols.primitives.crypto.kernel import HOW_TO_BUILD
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.cluster.roles import role_of_process
from veilmesh.sim.hooks import hooks_of

_REMEDIES = {
    "forced": f"A faster one is installed: unset {VARIABLE}.",
    "not built": f"The vector kernel is faster on most x86-64 processors: {HOW_TO_BUILD}.",
}


def _by_process(reports: RunReports) -> dict[str, Arithmetic]:
    """The collector never holds a ciphertext, and an older release does not say."""
    return {
        name: account.arithmetic
        for name, account in reports.stats.items()
        if account.arithmetic and role_of_process(name) != "collector"
    }


def back_ends(reports: RunReports) -> str:
    """One name, unless the machines differ."""
    used = {arithmetic.name for arithmetic in _by_process(reports).values()}
    return ", ".join(name for name in FASTEST_FIRST if name in used) or "unknown"


def slow_arithmetic(protocol: Protocol[Any], settings: object, reports: RunReports) -> list[str]:
    """Only where the user can do something about it."""
    privacy = protocol.privacy(settings)
    encrypts = privacy.guarantee == "paillier" or "short-key" in privacy.weaknesses
    if not (hooks_of(protocol).paillier and encrypts):
        return []
    used, notes = _by_process(reports), []
    for arithmetic in dict.fromkeys(used.values()):
        if arithmetic.because:
            names = [name for name, own in used.items() if own == arithmetic]
            where = "" if len(names) == len(used) else f" at {listed(names)}"
            remedy = _REMEDIES[arithmetic.because]
            notes.append(f"Paillier ran on the {arithmetic.name} back end{where}. {remedy}")
    return notes
