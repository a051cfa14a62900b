"""`mirec`: every terminal uploads the whole model each epoch, so size is users × items."""

from collections.abc import Sequence

from veilmesh.protocols.builtin.mirec import costs
from veilmesh.protocols.builtin.mirec.maths.graph import pair_count
from veilmesh.protocols.builtin.mirec.maths.model import Layout
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.sim.experiment.estimate import Estimate

_START_UP_S = 4.0
_SECONDS_A_BYTE = 6e-9  # to round, pad, encrypt, carry and add an upload, and to pad it again
_SECONDS_A_BYTE_AND_KEYSERVER = 2e-9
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
    # Each kind of sum: its length, how many a terminal is in, and how many there are.
    sums = [
        (layout.size, epochs, rounds),
        (3, settings.epochs, settings.epochs),
        (layout.items, 1, 1),
    ]
    sums += [(rows, settings.graph_sums, settings.graph_sums)]
    sums += [(pair_count(layout.items), 1, 1)] * (settings.sums_pairs and layout.items > 1)
    uploads = from_keyservers = 0
    for entries, joined, held in sums:
        terms = SumParameters.plan(
            settings, entries, 1.0, cohort=max(len(users), settings.min_cohort)
        )
        tickets = terms.proved * len(users) * joined * terms.shape.ticket_size
        uploads += len(users) * joined * terms.upload_size
        from_keyservers += settings.keyservers * (held * terms.size + tickets)
    broadcasts = 4 * min(hosts, len(users)) * ((rounds + settings.epochs + 1) * model + others)
    length = min(len(table) // len(users), settings.max_length)
    each = (
        epochs * costs.training(layout, settings, length) + settings.questions * _SECONDS_A_QUESTION
    )
    each += (settings.epochs + 1) * costs.ranking(layout, settings)
    a_byte = _SECONDS_A_BYTE + (settings.keyservers - 1) * _SECONDS_A_BYTE_AND_KEYSERVER
    cpu_s = len(users) * each + a_byte * uploads
    return Estimate(
        seconds=_START_UP_S + cpu_s / min(hosts, cores),
        bytes=uploads + from_keyservers + broadcasts,
    )
