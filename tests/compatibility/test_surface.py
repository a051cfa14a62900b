"""Programs written against a release keep working. Never edit a release's record to pass."""

import inspect
from pathlib import Path

import msgspec
import pytest

from tests.compatibility import surface
from tests.support import ROOT
from veilmesh.protocols import kit
from veilmesh.sim import cli, generate
from veilmesh.sim.comparison.selection import choose_grid


def recorded(name):
    """The facts of every recorded release."""
    paths = sorted(Path(__file__).parent.glob(f"*/{name}.txt"))
    assert paths
    return [dict.fromkeys(path.read_text().splitlines()) for path in paths]


def broken(name, today):
    return [fact for release in recorded(name) for fact in surface.broken(release, today)]


def default_seeds(folder):
    """It depends on --folds, so the flag does not declare it."""
    declared = inspect.signature(cli.compare.compare).parameters["seeds"].default
    edges = generate.graph(folder, nodes=12, communities=2).edges
    grid = choose_grid("dgc-ldp", edges, (), declared, {}, {})
    return f"veilmesh compare --seeds defaults to {len(grid.seeds)}"


def test_commands_flags_defaults_fields_variables_and_python_names_are_kept(tmp_path):
    found = broken("interface", {*surface.interface(ROOT), default_seeds(tmp_path)})
    assert not found, "\n".join(found)


@pytest.mark.wide
def test_every_protocol_keeps_its_metrics_baselines_files_and_columns(tmp_path):
    found = broken("results", surface.results(tmp_path))
    assert not found, "\n".join(found)


def test_each_kind_of_break_is_noticed(monkeypatch, tmp_path):
    class OtherOptions(cli.run.RunOptions, frozen=True, kw_only=True):
        outage: float = 6.0

    class Smaller(msgspec.Struct):
        format: str

    def health(folder: Path, token: str):
        pass

    def graph(folder, shape):
        pass

    monkeypatch.setattr(cli.run, "RunOptions", OtherOptions)
    monkeypatch.setattr(cli.roles, "health", health)
    monkeypatch.setattr(cli.roles, "keyserver", cli.roles.collector)
    monkeypatch.setattr(cli.init, "init", lambda: None)
    monkeypatch.setitem(surface.Result.__annotations__, "summary", Smaller)
    monkeypatch.setattr(generate, "graph", graph)
    monkeypatch.delattr(kit.Party, "once")
    compose = (ROOT / "docker-compose.yml").read_text()
    (tmp_path / "docker-compose.yml").write_text(compose.replace("_LABELS", "_CLASSES"))
    assert set(broken("interface", surface.interface(tmp_path))) >= {
        "no longer: the run's option outage defaults to 5",
        "new: veilmesh health requires argument 2",
        "no longer: veilmesh keyserver exists",
        "no longer: veilmesh init has --budget",
        "no longer: result.json .format holds int",
        "no longer: result.json .traffic.per_terminal_bytes.p50 holds int",
        "no longer: veilmesh.sim.generate.graph takes nodes by name",
        "new: veilmesh.sim.generate.graph requires shape",
        "no longer: veilmesh.protocols.kit.Party.once exists",
        "no longer: Compose reads VEILMESH_LABELS, by default ''",
    }


def test_additions_and_dropped_requirements_are_no_break():
    before = ["f exists", "f requires a"]
    assert not surface.broken(before, ["f exists", "f takes b by name", "g exists", "g requires c"])
