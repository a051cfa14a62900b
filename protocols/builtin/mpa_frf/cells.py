"""Under `--epsilon`, all that B says of a row: which of a few cells it is in, randomised once.

Why it is private. A row's cell follows from that row and the settings. A rule fitted to the table
would not do, even on unshared users: A chooses who is shared, and could read the other rows from
the rule. Each cell is randomised on its own, and the answer is kept for good. So whatever A lists,
in however many runs that ask this question, one row changes the law of one answer.
"""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.columns import chosen_columns
from veilmesh.protocols.builtin.mpa_frf.forest.features import Cells
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.privacy.mechanisms import RandomisedChoice


class Answers(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    cells: dict[str, int]  # by user, as randomised


def true_cells(rows: Rows, settings: MpaFrfSettings) -> Indices:
    columns = chosen_columns(rows, settings).values()
    prefers_shares = not settings.cell_columns
    cells = [
        cell_of(values, settings.buckets, prefers_shares=prefers_shares)
        for _, *values in zip(rows["user"], *columns, strict=True)
    ]
    return np.array(cells, np.intp)


def cell_of(values: Cells, cells: int, *, prefers_shares: bool) -> int:
    """The place of the largest number. With under two, a hash of the text, or the number itself.

    Shares, strictly between 0 and 1, have one scale. An age beside them would win in every row.
    """
    numbers = {at: it for at, value in enumerate(values) if (it := _number(value)) is not None}
    if len(numbers) > 1:
        shares = {at: it for at, it in numbers.items() if prefers_shares and 0 < it < 1}
        among = shares or numbers
        return max(among, key=among.__getitem__) % cells
    if words := [value for at, value in enumerate(values) if value and at not in numbers]:
        return int.from_bytes(hashlib.sha256(encode(words)).digest()[:8]) % cells
    lone = next(iter(numbers.values()), 0.0)
    return math.floor(lone * cells if 0 < lone < 1 else lone) % cells


def _number(value: float | str | None) -> float | None:
    """Whether the reader took a column for text depends on its other rows, so that is undone."""
    try:
        number = math.nan if value is None else float(value)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def answer_once(party: Party, settings: MpaFrfSettings, cells: Mapping[str, int]) -> Sequence[int]:
    """A user who has been answered for gets that answer again, even if their row has changed."""
    assert settings.epsilon is not None
    mechanism = RandomisedChoice(settings.epsilon, settings.buckets)
    party.charge(mechanism.epsilon)
    given = kept.cells if (kept := party.kept_for_good(Answers)) else {}
    if new := [user for user in cells if user not in given]:
        truth = np.array([cells[user] for user in new], np.int64)
        noisy = mechanism.release(party.random("cells"), truth).tolist()
        given = given | dict(zip(new, noisy, strict=True))
        party.keep_for_good(Answers(cells=given))
    return [given[user] for user in cells]
