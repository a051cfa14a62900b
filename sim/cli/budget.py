"""`veilmesh budget`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from veilmesh.sim.cli.listing import AsJson, failing_plainly, print_json, print_lines, table

if TYPE_CHECKING:
    from veilmesh.peers.balances import Statement
    from veilmesh.peers.policy import Policy


def budget(
    folder: Annotated[Path, typer.Argument(help="A peer's folder. The peer may be running.")],
    as_json: AsJson = False,
) -> None:
    """Show what each user of a peer has spent of their privacy budget, and has left."""
    from veilmesh.peers.balances import read_statement

    with failing_plainly():
        statement = read_statement(folder)
    if as_json:
        print_json(statement.balances)
    else:
        print_lines(_in_words(statement))


def _in_words(statement: "Statement") -> Iterator[str]:
    from veilmesh.peers.balances import ANY
    from veilmesh.protocols.core.errors import listed

    rows = [
        (it.user, it.dataset, it.unit, *map(_amount, amounts))
        for it in statement.balances
        for amounts in [(it.spent, it.left, it.delta_spent, it.delta_left)]
    ]
    head = ("user", "data set", "unit", "epsilon spent", "left", "delta spent", "left")
    yield from table(head, rows)
    yield ""
    if any(ANY in (it.dataset, it.unit) for it in statement.balances):
        yield f"{ANY} is any other: each data set and unit has a budget of its own."
    last = statement.last_policy
    if statement.running and last:
        yield "The peer is running, and these are the limits that it started with."
    elif statement.running:
        yield "The peer is running an older release. These limits are policy.toml's, without flags."
    else:
        yield "The peer is stopped, and these limits are policy.toml's."
        if last and _limits(last) != _limits(statement.policy):
            yield f"It last ran with other limits: {_limits(last)}."
    for dataset, users in statement.released.items():
        yield f"Runs without noise, which no budget counts, have used {dataset}: {listed(users)}."


def _limits(policy: "Policy") -> str:
    exceptions = [f"{_amount(limit)} for {key}" for key, limit in sorted(policy.budgets.items())]
    return ", ".join([f"epsilon {_amount(policy.budget)}", *exceptions, f"delta {policy.delta:g}"])


def _amount(value: float) -> str:
    return "no limit" if value == math.inf else f"{value:.8g}"
