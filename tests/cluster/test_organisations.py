"""mpa-frf on a standing cluster, where nobody ever has both tables."""

import pytest

from tests.protocols.builtin.mpa_frf.firms import make_files
from veilmesh.sim import run


@pytest.mark.long
def test_each_organisation_brings_its_own_file(cluster, tmp_path):
    files = make_files(tmp_path)
    dealt = cluster.init(["A", "B"], "--data", files.train, "--protocol=mpa-frf")
    assert (dealt.returncode, "are not dealt" in dealt.stderr) == (2, True)
    assert cluster.init(["A", "B"]).returncode == 0
    for name in ("collector", "keyserver"):
        cluster.start(name)
    cluster.start("A", f"--data=cars={files.train}", "--seed=5")
    cluster.start("B", f"--data=cars={files.partner}", "--seed=5")
    public = ("mpa-frf", "cars", "--items", files.items, "--vertical-trees=2", "--trees=2")

    result = cluster.submit(*public)
    assert (result["terminals"]["finished"], result["quality"]) == (2, {})
    assert "share" not in " ".join(result["notes"])
    options = {"items": files.items, "partner": files.partner, "vertical_trees": 2, "trees": 2}
    alone = run("mpa-frf", files.train, seed=5, engine="virtual", out=tmp_path / "one", **options)
    (output,) = cluster.root.glob("*/output/[0-9a-f]*/recommendations.csv")
    assert output.is_relative_to(cluster.root / "A")
    assert output.read_bytes() == (alone.folder / output.name).read_bytes()

    assert "does not allow a plaintext run" in cluster.submit(*public, "--plaintext", code=3)
    assert "needs the users A and B" in cluster.submit(*public, "--without=B", code=3)
    assert "--score-with" in cluster.submit(*public, "--partner", files.partner, code=2)


@pytest.mark.long
def test_a_partner_that_requires_an_epsilon_pays_once_for_each_question(cluster, tmp_path):
    files = make_files(tmp_path)
    assert cluster.init(["A", "B"], "--require-epsilon", "--budget=3").returncode == 0
    for name in ("collector", "keyserver"):
        cluster.start(name)
    cluster.start("A", f"--data=cars={files.train}")
    cluster.start("B", f"--data=cars={files.partner}")
    public = ("mpa-frf", "cars", "--items", files.items, "--vertical-trees=2", "--trees=2")

    assert "requires an epsilon, and this run has none" in cluster.submit(*public, code=3)
    for _ in range(2):
        privacy = cluster.submit(*public, "--epsilon=2")["privacy"]
        assert (privacy["guarantee"], privacy["epsilon"]) == ("row-ldp", 2)
    assert "1 of its lifetime budget is left" in cluster.submit(*public, "--epsilon=1.5", code=3)
    assert len(list(cluster.root.glob("A/output/[0-9a-f]*/recommendations.csv"))) == 2
