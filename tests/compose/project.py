"""What a user sees of the cluster, whatever runs it: `.env` going in, and `runs` coming out."""

import json
from dataclasses import dataclass
from pathlib import Path

from veilmesh.sim import generate


@dataclass(frozen=True)
class Up:
    """What one `up` left: the last one-shot's exit code and words, and its folder in `runs`."""

    code: int
    said: str
    reports: Path | None

    def result(self, protocol):
        assert self.code == 0, self.said
        assert "</html>" in (self.reports / protocol / "report.html").read_text()
        return json.loads((self.reports / protocol / "result.json").read_text())


def new_reports(project, before):
    made = set(project.glob("runs/compose-*")) - before
    assert len(made) <= 1
    return made.pop() if made else None


def variables(**choices):
    found = {f"VEILMESH_{name.upper()}": str(value) for name, value in choices.items()}
    if "keyservers" in choices:
        found["COMPOSE_PROFILES"] = f"keyservers-{choices['keyservers']}"
    return found


def own_graph(project, nodes):
    """Write a graph that only its owner can read, and return the choices that name it."""
    folder = project / "my data"
    graph = generate.graph(folder, nodes=nodes, communities=3, seed=1)
    graph.edges.replace(folder / "my edges.csv")
    for path in folder.iterdir():
        path.chmod(0o600)
    folder.chmod(0o700)
    names = {"data": "my edges.csv", "labels": graph.labels.name}
    return {"folder": "./my data", "protocol": "dgc-ldp", **names}


def own_checkins(project, users):
    generate.checkins(project / "visits", users=users, places=30, visits=5, seed=1)
    names = {"data": "train.csv", "items": "places.csv", "test": "test.csv"}
    return {"folder": project / "visits", "protocol": "cdmf", **names}


def check_everyone_finished(result, users):
    assert result["engine"] == "cluster"
    assert result["seed"] is None
    assert result["terminals"]["enrolled"] == result["terminals"]["finished"] == users
    hosts = [process["name"] for process in result["processes"] if process["role"] == "host"]
    assert hosts == ["peer-1", "peer-2", "peer-3"]


def check_bare_up(up):
    clustering, places = up.result("dgc-ldp"), up.result("cdmf")
    check_everyone_finished(clustering, 600)
    check_everyone_finished(places, 12)
    assert 0 < clustering["privacy"]["epsilon"] <= 4 + 1e-9
    assert clustering["quality"]["ami"] > 0.5  # chance gives 0
    assert max(places["quality"].values()) > 0
    assert len((up.reports / "dgc-ldp/clusters.csv").read_text().splitlines()) == 1 + 600
    rows = (up.reports / "cdmf/recommendations.csv").read_text().splitlines()[1:]
    assert len({row.split(",")[0] for row in rows}) == 12


def check_own_graph(up, nodes, epsilon):
    result = up.result("dgc-ldp")
    check_everyone_finished(result, nodes)
    assert [path.name for path in up.reports.iterdir()] == ["dgc-ldp"]
    assert result["data"]["source"] == "my edges.csv"
    assert epsilon / 2 < result["privacy"]["epsilon"] <= epsilon + 1e-9
    assert "ami" in result["quality"]


def check_out_of_budget(up):
    assert (up.code, up.reports) == (3, None), up.said
    assert "lifetime budget" in up.said
    assert "VEILMESH_BUDGET" in up.said
