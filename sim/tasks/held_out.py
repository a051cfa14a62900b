"""Where the truth about users and items comes from: `--test`, `--holdout` or `--folds`."""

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
    if side.folds is not None:
        shuffle, fold = divmod(secrets.randbits(63) if seed is None else seed, side.folds)
        kept, held = ranking.hold_out_fold(
            data, fold, side.folds, Random.from_seed(shuffle, "folds")
        )
    elif side.holdout is not None:
        random = Random(secrets.token_bytes(32)) if seed is None else Random.from_seed(seed)
        kept, held = ranking.hold_out(data, side.holdout, random.child("holdout"))
    else:
        return data, None if side.test is None else read_table(side.test, schema)
    pairs = enumerate(zip(data.columns["user"], data.columns["item"], strict=True))
    test = data.take([row for row, (user, item) in pairs if item in held.get(user, ())])
    return kept, Table(test.source, test.columns, test.lines, unit=test.unit)
