"""Where the truth of a task about users and items comes from: `--test` or `--holdout`."""

import secrets

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Schema, Table
from veilmesh.sim.tasks import SideInputs, ranking


def split(
    data: Table, side: SideInputs, schema: Schema, seed: int | None
) -> tuple[Table, Table | None]:
    """The rows that terminals get, and those to score against. `schema` is the test file's."""
    if side.test is not None and side.holdout is not None:
        raise InputError("give --test or --holdout, not both")
    if side.holdout is None:
        return data, None if side.test is None else read_table(side.test, schema)
    random = Random(secrets.token_bytes(32)) if seed is None else Random.from_seed(seed)
    kept, held = ranking.hold_out(data, side.holdout, random.child("holdout"))
    pairs = enumerate(zip(data.columns["user"], data.columns["item"], strict=True))
    test = data.take([row for row, (user, item) in pairs if item in held.get(user, ())])
    return kept, Table(test.source, test.columns, test.lines, unit=test.unit)
