"""As users run it: from files, on a standing cluster, and without torch."""

import subprocess
import sys

import pytest

from tests.cluster.standing import Standing
from veilmesh.sim import generate, run

PEERS = ("peer-1", "peer-2")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return generate.ratings(tmp_path_factory.mktemp("ratings"), users=30, items=24, each=10)


def simulate(files, **options):
    return run("fesog", files.train, test=files.test, seed=5, engine="virtual", **options)


def test_it_beats_a_users_own_mean_and_reports_an_unknown_friend(files, tmp_path):
    friends = tmp_path / "friends.csv"
    friends.write_text("user,friend\nu0,u1\nu0,stranger\nnewcomer,u1\n")
    result = simulate(files, friends=friends)
    assert result.quality["rmse"] < 0.9 * result.summary.baselines["own-mean"]["rmse"]
    assert any("not in the run: 1, the first on line 3" in note for note in result.summary.notes)
    served = set(result.outputs["recommendations.csv"]["user"])
    assert served == {"newcomer", *(f"u{user}" for user in range(30))}


@pytest.mark.wide
def test_a_standing_cluster_matches_the_launcher_and_needs_leave_for_the_paper(files, tmp_path):
    public = ("--items", files.items, "--scale=1:5")
    with Standing(tmp_path) as cluster:
        done = cluster.init(PEERS, "--data", files.train, "--protocol=fesog", *public)
        assert done.returncode == 0, done.stderr
        for name in (*PEERS, "collector", "keyserver"):
            cluster.start(name, "--seed=5")
        order = ("fesog", "train", *public, "--friends", files.friends, "--epochs=2")
        result = cluster.submit(*order)
        refusal = cluster.submit(*order, "--preset=paper", code=3)
    assert result["terminals"]["finished"] == 30
    assert result["privacy"]["guarantee"] == "secure-sum"
    assert "its policy does not allow a plaintext run" in " ".join(refusal.split())
    kept = [
        line
        for path in cluster.root.glob("peer-*/output/[0-9a-f]*/recommendations.csv")
        for line in path.read_text().splitlines()[1:]
    ]
    alone = simulate(files, items=files.items, scale="1:5", friends=files.friends, epochs=2)
    assert sorted(kept) == sorted(
        map(",".join, alone.outputs["recommendations.csv"].astype(str).values)
    )


def without_torch(code, *arguments):
    script = f"import sys; sys.modules['torch'] = None; {code}"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_only_terminals_import_torch():
    done = without_torch(
        "from veilmesh.protocols.builtin.fesog import FESOG; FESOG.privacy(FESOG.settings());"
        "FESOG.role('collector'); FESOG.role('keyserver'); print('fine'); FESOG.role('terminal')"
    )
    assert done.stdout == "fine\n"
    assert "torch" in done.stderr


def test_without_torch_the_command_names_the_extra_before_anything_starts(files, tmp_path):
    command = ("run", "fesog", files.train, "--out", tmp_path / "out")
    done = without_torch("from veilmesh.sim.cli import main; main()", *command)
    assert done.returncode == 2
    assert "pip install '.[torch]'" in done.stderr
    assert "starting" not in done.stderr
