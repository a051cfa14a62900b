"""Awkward files, from the table to the output. The reader's own tests hold the spellings."""

import sys
from pathlib import Path

import pandas as pd
import pytest

from veilmesh.sim import cli, run

QUICK = {"engine": "virtual", "seed": 1, "hosts": 2}


def test_every_node_gets_a_cluster_and_its_id_stays_text(tmp_path: Path) -> None:
    edges = "a,b\na,b\nb,b\nb,receiver\n=1+1,<script>\n<script>,=1+1\n"
    (tmp_path / "edges").write_text(edges)
    result = run("dgc-ldp", tmp_path / "edges", out=tmp_path / "out", **QUICK)
    assert result.summary.data.dropped == {"self-loop": 1, "repeated arc": 1}
    assert result.summary.data.counts == {"nodes": 5, "arcs": 4}
    written = pd.read_csv(tmp_path / "out" / "clusters.csv")
    assert set(written["node"]) == {"a", "b", "receiver", "'=1+1", "<script>"}
    assert written["cluster"].notna().all()
    assert "<script" not in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("protocol", "content", "cause"),
    [
        ("dp-mf", "user,item,rating\n1,2,3\n1,", "line 3: has 1 cell"),
        ("dp-mf", "user,item,rating\n1,2,3\n1,3,five\n", "line 3: rating 'five'"),
        ("cdmf", "user,item,lat,lon\nu,p,137,2\n", "line 2: lat '137'"),
    ],
)
def test_a_bad_row_is_exit_2_and_names_its_line(
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
    capsys: pytest.CaptureFixture[str],
    protocol: str,
    content: str,
    cause: str,
) -> None:
    (tmp_path / "data").write_text(content)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["veilmesh", "run", protocol, "data"])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert ended.value.code == 2
    assert f"veilmesh: data, {cause}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("protocol", "settings"),
    [
        ("cdmf", {"plaintext": True, "epochs": 1}),
        ("dp-mf", {"epochs": 1}),
        ("dp-cooccurrence", {}),
    ],
)
def test_a_user_with_every_item_and_strangers_in_the_test(
    protocol: str, settings: dict[str, object]
) -> None:
    pairs = [("all", item) for item in "abcd"] + [(f"u{n}", "abc"[n % 3]) for n in range(11)]
    data = pd.DataFrame(pairs, columns=["user", "item"])
    data = data.assign(rating=data.index % 5 + 1, lat=1.0, lon=2.0)
    test = pd.DataFrame({"user": ["u0", "new", "u1"], "item": ["d", "a", "new"], "rating": 3})
    result = run(protocol, data, test=test, **settings, **QUICK)
    assert set(result.outputs["recommendations.csv"]["user"]) == {f"u{n}" for n in range(11)}
    if protocol == "dp-mf":
        assert result.output["prediction"].between(1, 5).tolist() == [True] * 3
