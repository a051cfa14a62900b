"""Modelled CPU seconds, for the virtual clock and for deadlines."""

from veilmesh.protocols.builtin.mirec.maths.model import Layout
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.primitives.learning.schedule import scanning, slowly


def training(layout: Layout, settings: MirecSettings, length: int) -> float:
    """Most of it is torch's fixed cost for each operation."""
    products = length * settings.interests * min(settings.negatives, layout.items) * layout.factors
    return 3e-3 + 1e-4 * length + 2e-10 * products + scanning(3 * layout.size)


def ranking(layout: Layout, settings: MirecSettings) -> float:
    return 8e-4 + scanning(settings.interests * layout.items * layout.factors // 4)


def allowance(layout: Layout, settings: MirecSettings, terminals: int, entries: int) -> float:
    """Extra seconds for any round. Nobody is told how long others' sequences are."""
    each = training(layout, settings, settings.max_length) + ranking(layout, settings)
    return slowly(terminals * (each + scanning(entries)), 4 * (2 * layout.size + entries))
