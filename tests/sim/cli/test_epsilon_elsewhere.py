"""A protocol with no epsilon names the one that has it, however the epsilon is given."""

import pytest

from tests.cluster.standing import veilmesh
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim import run
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.compose.choices import read_choices

INSTEAD = {"cdmf": "dp-places", "mirec": "dp-transitions"}


@pytest.mark.parametrize(
    ("command", "protocol"), [("run", "cdmf"), ("run", "mirec"), ("submit", "cdmf")]
)
def test_the_flag_exits_2(tmp_path, command, protocol):
    done = veilmesh(command, protocol, "absent", "--epsilon", 4, cwd=tmp_path)
    assert (done.returncode, f"use {INSTEAD[protocol]}" in done.stderr) == (2, True)


@pytest.mark.parametrize(("protocol", "other"), INSTEAD.items())
def test_python_a_file_a_comparison_and_compose_say_the_same(tmp_path, protocol, other):
    (config := tmp_path / "run.toml").write_text("epsilon = 4")
    for attempt in (
        lambda: run(protocol, "absent", epsilon=4),
        lambda: run(protocol, "absent", config=config),
        lambda: make_grid(protocol, tmp_path, (), 1, {"epsilon": "4"}),
        lambda: read_choices({"VEILMESH_PROTOCOL": protocol, "VEILMESH_EPSILON": "4"}),
    ):
        with pytest.raises(InputError, match=f"not an option of {protocol}; .* use {other}$"):
            attempt()
    ours, theirs = registry.find(protocol), registry.find(other)
    assert (theirs.schema, theirs.task) == (ours.schema, ours.task)
    assert theirs.privacy(theirs.settings()).budget
