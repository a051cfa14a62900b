import subprocess
import sys

import pytest

from tests.cluster.standing import veilmesh, wait_until


@pytest.mark.wide
def test_a_peer_is_unwell_while_it_cannot_read_its_data(cluster, tmp_path):
    def complaint():
        done = veilmesh("health", cluster.root / "ann")
        assert done.returncode == (3 if done.stderr else 0)
        return done.stderr

    (file := tmp_path / "ann.csv").write_text("source,target\nann,bob\nhidden-friend\n")
    cluster.init(["ann"])
    cluster.start("keyserver")
    cluster.start("collector")
    cluster.start("ann", f"--data=friends={file}")
    wait_until(lambda: cluster.events("ann").count("connected") >= 2)
    assert complaint() == ""
    assert "cannot read its data" in cluster.submit("dgc-ldp", "friends", code=3)
    said = complaint()
    assert ("data-problem.txt" in said, "hidden-friend" in said) == (True, False)
    file.unlink()
    assert f"cannot read {file} (No such file" in complaint()
    file.write_text("source,target\nann,bob\n")
    assert complaint() == ""


def test_a_health_check_loads_no_heavy_library():
    check = "import sys, veilmesh.sim.cli.health; print(*{'numpy', 'typer'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "\n"
