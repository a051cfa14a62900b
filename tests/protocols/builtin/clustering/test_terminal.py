"""The real terminal, against a collector that asks whatever a test tells it to."""

import math
import subprocess
import sys

import numpy as np
import pytest

from tests.harness import crash, play, table_of, variant
from veilmesh.protocols.builtin.clustering import DGC_LDP, ClusteringSettings
from veilmesh.protocols.builtin.clustering.messages import (
    CountsQuery,
    CountsReport,
    EdgesQuery,
    EdgesReport,
    pack_labels,
    pack_set,
    unpack_set,
)
from veilmesh.protocols.builtin.clustering.terminal import MAX_QUERIES
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.runtime.party import SharedState

USERS = [f"u{user:02}" for user in range(40)]
ROWS = [("u00", "u01"), ("u00", "u02"), ("u00", "u02"), ("u00", "u00"), ("u03", "u00")]
RESTART = "restart"  # in a script: wait while the terminal's host is killed and started again
SCRIPTED = variant(DGC_LDP, "scripted", f"{__name__}:SCRIPTED", collector=f"{__name__}:scripted")
script, replies = [], []


async def scripted(party, settings, catalogue):
    for number, entry in enumerate(script):
        if entry is RESTART:
            await party.offload(lambda: None, cost=10)
            continue
        terminal, query = entry if isinstance(entry, tuple) else (0, entry)
        expect = EdgesReport if isinstance(query, EdgesQuery) else CountsReport
        try:
            replies.append(await party.request(terminal, Step(number, "ask"), query, expect))
        except Refused as refusal:
            replies.append(str(refusal))


def ask(*queries, epsilon=1.0, undirected=False, rows=ROWS):
    """The replies, with refusals as text, and the largest ledger entry."""
    script[:], replies[:] = queries, []
    played = play(
        SCRIPTED,
        ClusteringSettings(epsilon=epsilon, undirected=undirected),
        table_of(source=[row[0] for row in rows], target=[row[1] for row in rows]),
        USERS,
        inject_faults=crash("host-1", at=5) if RESTART in queries else None,
    )
    return list(replies), max(each.most_spent for each in played.reports.stats.values())


def edges(columns, epsilon, keep=0.5):
    return EdgesQuery(pack_set(np.array(columns), len(USERS)), epsilon, keep)


def counts(epsilon, groups=40):
    return CountsQuery(None, epsilon, groups, pack_labels(np.arange(len(USERS)) % groups, groups))


def answered(found):
    return [not isinstance(reply, str) for reply in found]


@pytest.mark.parametrize(("undirected", "arcs"), [(False, [1, 2]), (True, [1, 2, 3])])
def test_without_noise_it_reports_its_arcs_once_each(undirected, arcs):
    (reported, counted), _ = ask(
        edges(range(1, 40), 500.0, keep=1.0),
        counts(500.0, groups=2),
        epsilon=2000.0,
        undirected=undirected,
        rows=[*ROWS, ("u00", "nobody")],
    )
    assert (unpack_set(reported.arcs, 39) + 1).tolist() == arcs
    assert counted.counts == [1, len(arcs) - 1]


def test_disjoint_columns_each_have_the_whole_budget():
    found, spent = ask(edges([0, 1], 1.0), edges([2, 3], 0.75), edges([3, 4], 0.25))
    assert answered(found) == [True, True, True]
    assert spent == 1.0


def test_one_overlapping_column_is_refused_and_costs_nothing():
    found, spent = ask(edges([0, 1], 0.75), edges([1, 2], 0.5), counts(0.5), edges([2], 0.875))
    assert answered(found) == [True, False, False, True]
    assert "past its budget" in found[1]
    assert spent == 0.875


def test_terminals_on_one_host_keep_their_own_ledgers():
    first, second = edges([5], 1.0), edges([5, 6], 1.0)
    found, _ = ask((0, first), (0, second), (2, second), (2, first), (4, first))
    assert answered(found) == [True, False, True, False, True]


def test_each_end_of_a_friendship_gets_half():
    found, spent = ask(counts(0.51), counts(0.5), undirected=True)
    assert answered(found) == [False, True]
    assert spent == 0.5


def test_a_repeated_query_gets_the_same_answer_for_free_even_after_a_restart():
    found, spent = ask(counts(0.25), counts(0.25), RESTART, counts(0.25))
    assert isinstance(found[0], CountsReport)
    assert found[0] == found[1] == found[2]
    assert spent == 0.25


def test_other_queries_and_other_terminals_get_other_noise():
    """Terminals 6 and 8 have no arcs, so their answers are noise alone."""
    found, _ = ask((6, counts(0.25)), (6, counts(math.nextafter(0.25, 1))), (8, counts(0.25)))
    correlation = np.corrcoef([reply.counts for reply in found])
    assert np.abs(np.triu(correlation, 1)).max() < 0.5


def test_the_column_ledger_survives_a_restart():
    found, _ = ask(
        edges([0, 1], 0.75), edges([1], 0.25), RESTART, edges([1], 0.125), edges([0, 2], 0.25)
    )
    assert answered(found) == [True, True, False, True]
    assert "past its budget" in found[2]


def test_a_lost_record_stops_the_terminal_rather_than_reset_its_budget(monkeypatch):
    monkeypatch.setattr(SharedState, "keep", lambda *_: None)
    found, _ = ask(edges([0], 1.0), RESTART, edges([0, 1], 1.0))
    assert "budget is unknown" in found[1]


def test_a_host_keeps_few_records_in_memory_and_forgets_no_charge(monkeypatch):
    held, memo = [], SharedState.memo
    monkeypatch.setattr("veilmesh.protocols.builtin.clustering.terminal.MAX_SHARED", 4)
    monkeypatch.setattr(SharedState, "memo", lambda *args: held.append(memo(*args)) or held[-1])
    too_dear = [counts(2.0 + step) for step in range(10)]
    others = [(2, edges([column], 1.0)) for column in range(10)]
    found, _ = ask(edges([0], 0.75), *too_dear, *others, edges([0], 0.5), edges([0], 0.25))
    assert answered(found) == [True, *[False] * 10, *[True] * 10, False, True]
    assert "past its budget" in found[-2]
    assert max(map(len, held)) == 4


def test_malformed_queries_are_refused_and_cost_nothing():
    causes = [
        *((counts(epsilon), "epsilon") for epsilon in (math.nan, math.inf, 0.0, -1.0, 1e-300)),
        *((edges([0], epsilon), "epsilon") for epsilon in (math.nan, math.inf, 0.0, -1.0)),
        *((edges([0], 1.0, keep), "p must") for keep in (math.nan, 0.0, 0.74, 1.0)),
        (EdgesQuery(b"\x01\x00\x01\x00", 0.5, 0.5), "twice"),
        (CountsQuery(b"\x01\x00\x01\x00", 0.5, 2, b"\x40"), "twice"),
        (EdgesQuery(b"\x28\x00", 0.5, 0.5), "unknown column"),
        (CountsQuery(None, 0.5, 0, b""), "groups"),
        (CountsQuery(None, 0.5, 2**40, b""), "groups"),
        (CountsQuery(None, 0.5, 2, b""), "for each column"),
        (CountsQuery(None, 0.5, 3, b"\xff" * 10), "unknown group"),
    ]
    found, spent = ask(*(query for query, _ in causes))
    for reply, (query, cause) in zip(found, causes, strict=True):
        assert cause in reply, query
    assert spent == 0


def test_the_number_of_queries_is_bounded():
    found, _ = ask(*(counts(1e-3 + step * 1e-6) for step in range(MAX_QUERIES + 1)))
    assert answered(found) == [True] * MAX_QUERIES + [False]


@pytest.mark.parametrize(
    ("module", "heavy"), [("clustering", "numpy"), ("clustering.terminal", "scipy")]
)
def test_imports_stay_light(module, heavy):
    code = f"import sys, veilmesh.protocols.builtin.{module}; sys.exit({heavy!r} in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
