"""`mirec`: every terminal uploads the whole model each epoch, so size is users × items."""

from collections.abc import Sequence

from veilmesh.protocols.builtin.mirec import costs
from veilmesh.protocols.builtin.mirec.maths.graph import pair_count
from veilmesh.protocols.builtin.mirec.maths.model import Layout
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.experiment.estimate import Estimate

_START_UP_S = 4.0
_SECONDS_A_BYTE = 6e-9  # to round, pad, encrypt, carry and add an upload, and to pad it again
_SECONDS_A_QUESTION = 3e-4


def estimate(
    settings: MirecSettings,
    catalogue: Items,
    table: Table,
    users: Sequence[str],
    *,
    hosts: int,
    cores: int,
    friends: object = None,
) -> Estimate:
    layout, epochs = Layout(settings, len(catalogue.items)), settings.epochs + settings.refit
    rows, rounds = layout.items * layout.factors, epochs * settings.rounds_an_epoch(len(users))
    model = layout.size + layout.items + rows * (not settings.no_global)
    others = layout.items + settings.graph_sums * rows
    others += settings.sums_pairs * pair_count(layout.items)
    uploads = 4 * len(users) * (epochs * layout.size + others)
    pads = 4 * (rounds * layout.size + others)
    broadcasts = 4 * min(hosts, len(users)) * ((rounds + settings.epochs + 1) * model + others)
    length = min(len(table) // len(users), settings.max_length)
    each = (
        epochs * costs.training(layout, settings, length) + settings.questions * _SECONDS_A_QUESTION
    )
    each += (settings.epochs + 1) * costs.ranking(layout, settings)
    cpu_s = len(users) * each + _SECONDS_A_BYTE * uploads
    return Estimate(
        seconds=_START_UP_S + cpu_s / min(hosts, cores), bytes=uploads + pads + broadcasts
    )
