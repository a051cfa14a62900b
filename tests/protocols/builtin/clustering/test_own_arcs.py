from types import SimpleNamespace

import pytest

from veilmesh.protocols.builtin.clustering.terminal import own_arcs
from veilmesh.protocols.core.party import Run

USERS = ["me", "friend", "other"]


@pytest.mark.parametrize(("matches", "columns"), [(0, [1]), (1, [1]), (2, [1, 2])])
def test_a_false_match_changes_at_most_one_column_and_makes_no_loop_or_repeat(matches, columns):
    index = {user: place for place, user in enumerate(USERS)} | {"stranger": matches}
    party = SimpleNamespace(me=0, run=Run("", USERS, index, 1.0, None))
    rows = {"source": ["me"] * 3, "target": ["friend", "stranger", "me"]}
    assert own_arcs(party, rows, undirected=False).tolist() == columns
