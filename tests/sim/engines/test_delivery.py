"""Users who answer every round and still get no output have not finished."""

import asyncio

import pytest

from veilmesh.protocols.builtin.dpbias import terminal as role
from veilmesh.sim import RunFailed, generate, run


@pytest.fixture
def ratings(tmp_path):
    return generate.ratings(tmp_path, users=12).train


def spoil(monkeypatch, users, ending):
    honest = role.terminal

    async def terminal(party, *arguments):
        output = await honest(party, *arguments)
        return await ending() if party.me < users else output

    monkeypatch.setattr(role, "terminal", terminal)


async def fail():
    raise RunFailed("it could not rank")


@pytest.mark.parametrize("ending", [fail, lambda: asyncio.sleep(3600)])
def test_a_terminal_that_fails_or_lingers_after_the_last_round_is_dropped(
    ratings, monkeypatch, ending
):
    spoil(monkeypatch, 2, ending)
    result = run("dp-bias", ratings, engine="virtual")
    terminals = result.summary.terminals
    assert (terminals.finished, terminals.dropped, result.output["user"].nunique()) == (10, 2, 10)
    assert all("no output for it" in reason for reason in terminals.missing.values())


def test_too_few_outputs_fail_the_run(ratings, monkeypatch):
    spoil(monkeypatch, 7, fail)
    with pytest.raises(RunFailed, match="5 of 12 terminals finished, and the quorum is 6"):
        run("dp-bias", ratings, engine="virtual")
