"""veilmesh as a user installs it: from a wheel or a git URL, away from the checkout, no torch."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT
from veilmesh.protocols.primitives.crypto import kernel

PACKAGES = ("collector", "keyserver", "peers", "protocols", "sim")
BUILT = shutil.ignore_patterns("__pycache__", "*.so")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


def call(*command, cwd=None):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def pip(*arguments):
    call(sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, as a build leaves files beside its source."""
    folder = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=BUILT)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", *OFFLINE, "--wheel-dir", folder, source)
    [built] = folder.iterdir()
    return built


def needed_by(distribution, found):
    for requirement in map(Requirement, distribution.requires or ()):
        applies = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
        if applies and (other := metadata.distribution(requirement.name)).name not in found:
            found[other.name] = other
            needed_by(other, found)
    return found


def environment_with(wheel, folder):
    """A new environment. What the wheel declares is linked in from this one, and nothing else."""
    venv.create(folder, symlinks=True)
    pip("--python", folder, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    [installed] = metadata.distributions(path=[str(site)])
    for dependency in needed_by(installed, {}).values():
        for top in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(dependency.locate_file(top))
    return folder / "bin"


def check_demo(programs, folder):
    folder.mkdir()
    where = "import importlib.util as u, veilmesh.sim as s; print(u.find_spec('torch'), s.__file__)"
    assert call(programs / "python", "-c", where, cwd=folder).stdout.startswith(
        f"None {programs.parent}"
    )
    done = call(programs / "veilmesh", "demo", cwd=folder)
    assert "AMI" in done.stdout
    assert "edges.csv" in done.stderr
    [runs] = (folder / "runs").iterdir()
    for name, output in [("dgc-ldp", "clusters.csv"), ("cdmf", "recommendations.csv")]:
        assert {p.name for p in (runs / name).iterdir()} == {output, "result.json", "report.html"}
        result = json.loads((runs / name / "result.json").read_text())
        assert (result["format"], result["engine"], result["seed"]) == (1, "processes", None)
        if kernel.built("avx2"):  # so there is a compiler
            assert result["versions"]["arithmetic"] == kernel.arithmetic().name
        assert len({process["pid"] for process in result["processes"]}) >= 4
        assert {p["role"] for p in result["processes"]} == {"keyserver", "collector", "host"}
        assert result["terminals"]["finished"] == result["terminals"]["enrolled"]
        traffic = result["traffic"]
        assert sum(traffic["by_link"].values()) == sum(traffic["by_type"].values()) > 0
        assert 0 < result["time"]["network_s"] < result["time"]["wall_s"]
        metric, score = next(iter(result["quality"].items()))
        assert score > min(baseline[metric] for baseline in result["baselines"].values())


@pytest.mark.wide
def test_a_wheel_is_whole_equals_the_git_urls_and_runs_the_demo(source, wheel, tmp_path):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("veilmesh/")}
    tracked = call("git", "ls-files", *PACKAGES, cwd=source).stdout.splitlines()
    compiled = {name for name in shipped if name.endswith(".so")}
    assert shipped - compiled == {f"veilmesh/{name}" for name in tracked}
    assert len(compiled) == 2 or not kernel.built("ifma")
    site = tmp_path / "from-git"
    pip("install", *OFFLINE, "--no-compile", "--target", site, f"git+{source.as_uri()}")
    assert all(
        (site / name).read_bytes() == zipfile.Path(wheel, name).read_bytes() for name in shipped
    )
    check_demo(environment_with(wheel, tmp_path / "env"), tmp_path / "elsewhere")


@pytest.mark.wide
@pytest.mark.parametrize("compiler", ["/no/such/compiler", "false"])  # the second, as on ARM
def test_without_a_compiler_that_works_it_installs_and_gmpy2_serves(source, compiler, tmp_path):
    call("git", "clone", source, tmp_path / "clone")
    wheel = ("wheel", *OFFLINE, "--wheel-dir", tmp_path, tmp_path / "clone")
    call("env", f"CC={compiler}", sys.executable, "-m", "pip", *wheel)
    programs = environment_with(next(tmp_path.glob("*.whl")), tmp_path / "env")
    code = f"import {kernel.__name__} as kernel; print(kernel.available())"
    assert call(programs / "python", "-c", code, cwd=tmp_path).stdout == "['gmpy2']\n"


@pytest.mark.long
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_pip_installs_it_with_its_dependencies(wheel, origin, tmp_path):
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / "bin"
    call(programs / "pip", "install", wheel if origin == "wheel" else f"git+{ROOT.as_uri()}")
    check_demo(programs, tmp_path / "elsewhere")


def test_help_loads_no_protocol_and_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "veilmesh.sim.cli", "--help"]
    done = call(*command)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Commands:" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "cryptography", "asyncio", "rich", "jinja2"}
    assert not [name for name in loaded if name.startswith("veilmesh.protocols.builtin.cdmf")]
