"""The experimenter's side of a run with a partner: checking its table, and scoring the placing."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from veilmesh.peers.tables import Readable, read_table
from veilmesh.peers.tables.cells import typed_features
from veilmesh.protocols.builtin.mpa_frf.cells import true_cells
from veilmesh.protocols.builtin.mpa_frf.columns import chosen_columns
from veilmesh.protocols.builtin.mpa_frf.forest.features import feature_of
from veilmesh.protocols.builtin.mpa_frf.records import Placing
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import PARTNER
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.crypto.intersection import MOST_IDS
from veilmesh.sim.results.summary import Scored
from veilmesh.sim.tasks.base import Scores
from veilmesh.sim.tasks.uncertainty import Score

ACCURACY = "group_accuracy"
_CROWDED = 0.9


def read_partner(
    path: Readable | None, data: Table, settings: MpaFrfSettings, notes: list[str]
) -> Table:
    """B's table. What B would refuse without a cause, or run on to no purpose, is named here."""
    if path is None and settings.uses_groups:
        raise InputError("give the other organisation's table with --partner, or --method own")
    if path is None:
        return Table("no partner", {"user": []}, [])
    table = read_table(path, PARTNER)
    notes += table.notes
    if settings.uses_groups:
        _check_users(table, data)
        (_check_columns if settings.epsilon is None else _check_cells)(table, settings, notes)
    return table


def _check_users(table: Table, data: Table) -> None:
    own, theirs = set(data.columns["user"]), set(table.columns["user"])
    for source, users in ((data.source, own), (table.source, theirs)):
        if len(users) > MOST_IDS:
            raise InputError(f"{source} has {len(users):,} users, and the limit is {MOST_IDS:,}")
    if own.isdisjoint(theirs):
        raise InputError(
            f"{table.source} shares no user with {data.source}. Ids are compared as text: it has "
            f"{_some(theirs)}, and the data has {_some(own)}"
        )


def _some(ids: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(ids)[:3]))


def _check_columns(table: Table, settings: MpaFrfSettings, notes: list[str]) -> None:
    columns = chosen_columns(typed_features(table, "partner."), settings)
    idle = [name for name, cells in columns.items() if not feature_of(cells, settings.buckets)]
    if len(idle) == len(columns):
        cause = f"the values of {', '.join(idle)} never differ or never repeat"
        raise InputError(
            f"{table.source}: no feature to group users by: {cause if idle else 'it has only ids'}"
        )
    if idle:
        notes.append(
            f"{table.source}: not used, as their values never differ or never repeat: "
            f"{', '.join(idle)}."
        )
    if settings.method == "full" and settings.target_domain is not None:
        notes.append(f"For --target-domain, the partner kept: {', '.join(columns)}.")
    for flag, given, method in (
        ("--static", settings.static, "static"),
        ("--target-domain", settings.target_domain, "full"),
    ):
        if given and settings.method != method:
            notes.append(f"{flag} has no effect under --method {settings.method}.")


def _check_cells(table: Table, settings: MpaFrfSettings, notes: list[str]) -> None:
    sizes = np.bincount(true_cells(typed_features(table, "partner."), settings))
    note = (
        f"{table.source}: before noise, its rows fill {np.count_nonzero(sizes)} of "
        f"{settings.buckets} cells, and the fullest has {sizes.max() / sizes.sum():.0%} of them."
    )
    if sizes.max() > _CROWDED * sizes.sum():
        note += " So they tell A next to nothing; choose other columns with --cell-columns."
    notes.append(note)
    if settings.plaintext or settings.insecure_key_bits:
        notes.append("--epsilon needs no Paillier key, so the flags about it have no effect.")


def with_placing(scores: Scores, placing: Placing | None) -> Scores:
    """A measured this on its own labels, so it needs no test file."""
    if placing is None:
        return scores
    note = f"The organisations share {placing.shared:,} users, and placed {placing.together:,} "
    if not placing.held_out:
        note += "together." if placing.together else "together: too few of them are active."
        return replace(scores, notes=[*scores.notes, note])
    note += f"sparse ones together. {ACCURACY} is of {placing.held_out:,} held-out active users."
    # A reports only counts. Pairing its hits with the majority's misses gives the widest interval.
    users = range(placing.held_out)
    right = Score.mean([user < placing.right for user in users])
    majority = Score.mean([user < placing.majority for user in reversed(users)])
    return replace(
        scores,
        own=scores.own | {ACCURACY: right},
        rivals={**scores.rivals, "majority-group": {ACCURACY: majority}},
        scored=scores.scored or Scored(unit="user", count=placing.held_out),
        notes=[*scores.notes, note],
    )
