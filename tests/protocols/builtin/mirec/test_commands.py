"""As users run it: from files, centrally, after an interruption, and without torch."""

import json
import os
import signal
import subprocess
import sys

import msgpack
import pytest
from typer.testing import CliRunner

from tests.cluster.standing import Standing
from tests.protocols.builtin.fesog.test_commands import without_torch
from veilmesh.protocols.builtin.mirec import MIREC
from veilmesh.protocols.builtin.mirec.training import Training
from veilmesh.sim import InputError, RunFailed, run
from veilmesh.sim.cli import make_app
from veilmesh.sim.comparison.grid import Point
from veilmesh.sim.generate import sequences
from veilmesh.sim.options.fields import RunOptions

QUICK = {"seed": 1, "epochs": 2, "refit": 2, "factors": 8, "cohort": 5}
CHECKPOINT = "checkpoint.msgpack"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return sequences(tmp_path_factory.mktemp("sequences"), users=10, items=24, each=5)


def command(*arguments):
    arguments = ["run", "mirec", *map(str, arguments)]
    return CliRunner().invoke(make_app(arguments), arguments, catch_exceptions=False)


@pytest.mark.wide
def test_it_learns_the_order_which_item_cf_and_ease_cannot(tmp_path):
    made = sequences(tmp_path, users=200, items=80, each=8)
    options = {"epochs": 8, "cohort": 20, "factors": 32, "seed": 1, "top": 1}
    result = run("mirec", made.train, test=made.test, central=True, **options)
    assert result.quality["hr@1"] > 0.2 + max(b["hr@1"] for b in result.summary.baselines.values())


def test_a_central_run_says_that_nothing_was_private_or_sent(files, tmp_path):
    flags = ("--central", "--epochs=2", "--no-global", "--no-contrast", "--sampled-negatives=3")
    done = command(
        files.train, "--test", files.test, "--items", files.items, "--out", tmp_path, *flags
    )
    assert "Nothing was private and nothing was sent" in " ".join(done.stdout.split())
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["engine"], result["privacy"]["guarantee"]) == ("central", "none")
    assert result["privacy"]["leaks"][0].startswith("Nothing was private and nothing was sent")
    assert result["traffic"]["wire_bytes"] == result["traffic"]["messages"] == 0
    assert result["settings"]["no_global"]
    assert result["settings"]["no_contrast"]
    assert result["quality"]["hr@5 sampled"] == 1  # among four items
    assert "Nothing was private" in (tmp_path / "report.html").read_text()
    assert not (tmp_path / CHECKPOINT).exists()


@pytest.mark.parametrize(
    ("protocol", "options", "cause"),
    [
        ("mirec", {"central": True, "links": "wan"}, "--links does not apply"),
        ("mirec", {"central": True, "device": "abacus"}, "--device abacus: torch cannot use it"),
        ("mirec", {"central": True, "device": "cuda:99"}, "--device cuda:99: torch cannot use it"),
        ("mirec", {"device": "cpu"}, "--device goes with --central"),
        ("mirec", {"epsilon": 1}, "--epsilon is not an option of mirec"),
        ("dp-cooccurrence", {"central": True}, "--central is not an option"),
    ],
)
def test_options_that_do_not_go_together(files, protocol, options, cause):
    with pytest.raises(InputError, match=cause):
        run(protocol, files.train, **options)


def test_a_comparison_claims_no_guarantee_for_a_central_run():
    for central, guarantee in ((True, "none"), (False, "secure-sum")):
        point = Point(MIREC, {}, {}, RunOptions(central=central), MIREC.settings())
        assert point.guarantee == guarantee


def test_the_papers_preset_states_its_leak(files):
    options = QUICK | {"epochs": 1, "refit": 0, "engine": "virtual"}
    summary = run("mirec", files.train, preset="paper", **options).summary
    assert "pairs" in {each.name for each in summary.time.rounds}
    assert "ItemCF table, which shows baskets" in summary.privacy.leaks[1]


def interrupt(files, out, after, **options):
    epoch = Training._epoch

    async def stopping(self, number, before):
        if number > after:
            raise RunFailed("the power went")
        return await epoch(self, number, before)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(RunFailed, match="power"):  # noqa: PT012
        patch.setattr(Training, "_epoch", stopping)
        run("mirec", files.train, out=out, **QUICK, **options)


@pytest.mark.parametrize(
    ("options", "after"),
    [({"central": True}, 1), ({"central": True}, 2), ({"engine": "virtual"}, 3)],
    ids=["central", "central, before the refit", "federated, in the refit"],
)
def test_an_interrupted_run_is_taken_up_and_ends_as_the_unbroken_one(
    files, tmp_path, options, after
):
    whole = run("mirec", files.train, top=24, **QUICK, **options)
    interrupt(files, tmp_path, after, top=24, **options)
    resumed = run("mirec", files.train, out=tmp_path, top=24, **QUICK, **options)
    assert resumed.output.equals(whole.output)
    assert f"taken up after epoch {after} of 4" in resumed.summary.notes[0]
    assert resumed.summary.work["examples"] < whole.summary.work["examples"]
    assert not (tmp_path / CHECKPOINT).exists()


def test_a_checkpoint_that_does_not_fit_is_refused_and_kept(files, tmp_path):
    out, other = tmp_path / "out", sequences(tmp_path, users=10, items=24, each=5, seed=1)
    interrupt(files, out, 1, central=True)
    good = (out / CHECKPOINT).read_bytes()
    stored = msgpack.unpackb(good)
    assert stored["format"] == 1
    for data, changes, content, cause in [
        (other.train, {}, good, "whose data was"),
        (files.train, {"factors": 12}, good, "whose --factors was 8, not 12"),
        (files.train, {"seed": 2}, good, "whose --seed was 1, not 2"),
        (files.train, {"central": False}, good, "whose --central was True"),
        (files.train, {}, good[:-9], "it is damaged"),
        (
            files.train,
            {},
            msgpack.packb(stored | {"state": stored["state"][::-1]}),
            "it is damaged",
        ),
        (files.train, {}, msgpack.packb({"format": 2}), "it has format 2"),
    ]:
        (out / CHECKPOINT).write_bytes(content)
        with pytest.raises(InputError, match=f"{cause}.*--overwrite"):
            run("mirec", data, out=out, **QUICK | {"central": True} | changes)
        assert (out / CHECKPOINT).read_bytes() == content
    afresh = run("mirec", files.train, out=out, central=True, overwrite=True, **QUICK)
    assert "taken up" not in afresh.summary.notes[0]


@pytest.mark.long
def test_a_standing_cluster_matches_the_launcher(files, tmp_path):
    peers, public = ("peer-1", "peer-2"), ("--items", files.items)
    with Standing(tmp_path) as cluster:
        done = cluster.init(peers, "--data", files.train, "--protocol=mirec", *public)
        assert done.returncode == 0, done.stderr
        for name in (*peers, "collector", "keyserver"):
            cluster.start(name, "--seed=5")
        result = cluster.submit("mirec", "train", *public, "--epochs=1", "--refit=1")
    assert result["terminals"]["finished"] == 10
    paths = cluster.root.glob("peer-*/output/[0-9a-f]*/recommendations.csv")
    kept = [line for path in paths for line in path.read_text().splitlines()[1:]]
    alone = run(
        "mirec", files.train, items=files.items, epochs=1, refit=1, seed=5, engine="virtual"
    )
    assert sorted(kept) == sorted(map(",".join, alone.output.astype(str).values))


@pytest.mark.long
@pytest.mark.parametrize("mode", ["--central", "--hosts=2"])
def test_ctrl_c_and_then_the_same_command(files, tmp_path, mode):
    epochs = 60 if mode == "--central" else 8
    line = [sys.executable, "-m", "veilmesh.sim.cli", "run", "mirec", files.train, mode]
    line += [f"--epochs={epochs}", "--seed=1", "--cohort=5"]
    how = {"cwd": tmp_path, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    listens = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(line, preexec_fn=listens, **how) as first:
        while not any(tmp_path.glob(f"runs/mirec-*.{CHECKPOINT}")):
            with pytest.raises(subprocess.TimeoutExpired):
                first.wait(0.02)
        os.kill(first.pid, signal.SIGINT)
        assert "The same command takes them up" in first.communicate()[1]
    assert first.returncode == 130
    assert "Taking up the training" in subprocess.run(line, check=True, **how).stderr
    [resumed] = (tmp_path / "runs").iterdir()
    subprocess.run([*line, "--out=whole"], check=True, **how)
    lists = [
        (folder / "recommendations.csv").read_bytes() for folder in (resumed, tmp_path / "whole")
    ]
    assert lists[0] == lists[1]


def test_without_torch_the_servers_load_and_the_command_names_the_extra(files, tmp_path):
    done = without_torch(
        "from veilmesh.protocols.builtin.mirec import MIREC; MIREC.role('collector'); "
        "MIREC.role('keyserver'); from veilmesh.sim.cli import main; main()",
        *("run", "mirec", files.train, "--central", "--out", tmp_path / "out"),
    )
    assert done.returncode == 2
    assert "pip install '.[torch]'" in done.stderr
