"""What each user of a peer has spent and has left, read from outside the running peer."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from veilmesh.peers.holdings import DATA_FOLDER, USERS_FILE, Users, data_files
from veilmesh.peers.ledger import EXACT, LEDGERS, Spent, left_of
from veilmesh.peers.policy import IN_FORCE, POLICY_FILE, InForce, Policy
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.folder import CONFIG_FILE, read_toml
from veilmesh.protocols.runtime.store_reader import read_store

ANY = "*"  # as a unit or data set: any that has no balance of its own


class Balance(Record, frozen=True, kw_only=True):
    """One ledger. Without a limit, what is left is infinite."""

    user: str
    dataset: str
    unit: str
    spent: float
    left: float
    delta_spent: float
    delta_left: float


@dataclass(frozen=True, kw_only=True)
class Statement:
    balances: list[Balance]
    running: bool
    policy: Policy  # the one that `balances` go by
    last_policy: Policy | None  # that of its latest start, with its flags
    released: dict[str, list[str]]  # by data set, the users who have been in a run without noise


def read_balances(folder: Path) -> list[Balance]:
    """The ledgers in a peer's folder, whether it is stopped or running, in any process."""
    return read_statement(folder).balances


def read_statement(folder: Path) -> Statement:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if not (folder / USERS_FILE).exists():
        why = "only a peer keeps ledgers" if (folder / CONFIG_FILE).exists() else "give one"
        raise InputError(f"{folder} is not a peer's folder; {why}")
    users = read_toml(folder / USERS_FILE, Users)
    excerpt = read_store(folder, [LEDGERS, EXACT, IN_FORCE[0]])
    entries: dict[tuple[str, str], dict[str, dict[str, Spent]]] = {}
    released: dict[str, set[str]] = {}
    last = None
    for address, value in excerpt.records:
        scope, user, key = address
        if address == IN_FORCE:
            last = decode(value, InForce)
        elif scope.startswith(EXACT):
            released.setdefault(scope.removeprefix(EXACT), set()).add(user)
        elif scope.startswith(LEDGERS):
            dataset, _, unit = scope.removeprefix(LEDGERS).partition("/")
            runs = entries.setdefault((user, dataset), {}).setdefault(unit, {})
            entry = Spent.of(decode(value, float | Spent))  # type: ignore[arg-type]
            if entry.epsilon >= runs.get(key, Spent()).epsilon:  # an entry only rises
                runs[key] = entry
    is_known = last is not None and excerpt.in_use
    policy = last.policy if last and is_known else read_toml(folder / POLICY_FILE, Policy)
    datasets = set(last.datasets if last else ())
    if not is_known:
        datasets.update(data_files(folder / DATA_FOLDER))
    datasets.update(dataset for _, dataset in entries)
    for dataset in datasets or {key.partition("/")[0] for key in policy.budgets} | {ANY}:
        for user in users.datasets.get(dataset, users.users):
            entries.setdefault((user, dataset), {})
    return Statement(
        balances=[
            balance
            for (user, dataset), units in sorted(entries.items())
            for balance in _balances(user, dataset, units, policy)
        ],
        running=excerpt.in_use,
        policy=policy,
        last_policy=last.policy if last else None,
        released={dataset: sorted(each) for dataset, each in sorted(released.items())},
    )


def _balances(
    user: str, dataset: str, units: dict[str, dict[str, Spent]], policy: Policy
) -> Iterator[Balance]:
    exceptions = (key.partition("/") for key in policy.budgets)
    limited = {unit for its_dataset, _, unit in exceptions if its_dataset == dataset and unit}
    for unit in sorted(units.keys() | limited) + [ANY] * (not units):
        spent = Spent()
        for _, entry in sorted(units.get(unit, {}).items()):  # in the order that `Ledger` adds them
            spent = spent.plus(entry)
        left = left_of(policy.lifetime_budget(dataset, unit), policy.delta, spent)
        yield Balance(
            user=user,
            dataset=dataset,
            unit=unit,
            spent=round(spent.epsilon, 12),
            left=max(round(left.epsilon, 12), 0.0),
            delta_spent=float(f"{spent.delta:.12g}"),
            delta_left=max(float(f"{left.delta:.12g}"), 0.0),
        )
