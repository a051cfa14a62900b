"""Files as the first release stored them. Never regenerate `v1`: a later format gets a migration.

They come from one peer with five generated users, after dp-mf at epsilon 2 and dp-bias at 1.5.
"""

import json
import shutil
import tomllib
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from veilmesh.peers.holdings import Users
from veilmesh.peers.ledger import Ledger
from veilmesh.peers.outputs import read_outputs
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core.description import Budget
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.outputs import Profile
from veilmesh.protocols.runtime.folder import NodeConfig, read_toml
from veilmesh.protocols.runtime.store import Store
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.results.summary import Summary

V1 = Path(__file__).parent / "v1"


def holds(opened, stored):
    """Whether nothing stored was lost. Later releases may add fields."""
    if isinstance(stored, dict):
        return all(key in opened and holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


@pytest.mark.parametrize(
    ("name", "kind"), [("node.toml", NodeConfig), ("users.toml", Users), ("policy.toml", Policy)]
)
def test_settings_open_whole(name, kind):
    opened = msgspec.to_builtins(read_toml(V1 / name, kind))
    assert holds(opened, tomllib.loads((V1 / name).read_text()))


def test_a_result_and_a_register_open_whole():
    result = msgspec.json.decode((V1 / "result.json").read_bytes(), type=Summary)
    for name, opened in (("result.json", result), ("register.json", Register.read(V1))):
        assert holds(msgspec.to_builtins(opened), json.loads((V1 / name).read_text()))


def test_a_peers_outputs_open_whole():
    [path] = V1.glob("output/*/outputs.json")
    opened = msgspec.to_builtins(read_outputs(V1, path.parent.name, Profile))
    assert holds(opened, json.loads(path.read_text())["users"])


@pytest.mark.parametrize(
    ("unit", "delta", "cause"),
    [("rating", 0.0, "epsilon 2 .* and 1 of"), ("user", 1e-5, "epsilon 2 .* and 1.5 of")],
)
def test_a_ledger_remembers_what_was_spent(tmp_path, unit, delta, cause):
    shutil.copy(V1 / "state.db", tmp_path)
    with closing(Store(tmp_path, durable=False, on_change=lambda: None)) as store:
        ledger = Ledger(store, "train", "next", Budget(unit=unit, allowance=2, delta=delta), 3)
        ledger.check_affordable("newcomer")
        with pytest.raises(Refused, match=cause):
            ledger.check_affordable("u4")
