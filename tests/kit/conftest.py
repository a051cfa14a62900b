"""The manual's examples and the protocols of `acme/`, installed as two packages."""

import os
import re
import tomllib

import pytest

from tests.support import ROOT

EXAMPLES, ACME = ROOT / "docs" / "examples", ROOT / "tests" / "kit" / "acme"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    project = tomllib.loads((EXAMPLES / "pyproject.toml").read_text())["project"]
    acme = {
        name.lower().replace("_", "-"): f"{path.stem}:{name}"
        for path in ACME.glob("*.py")
        for name in re.findall(r"^([A-Z_]+) = protocol\(", path.read_text(), re.MULTILINE)
    }
    folder = tmp_path_factory.mktemp("site")
    examples = project["entry-points"]["veilmesh.protocols"]
    for package, entries in (("veilmesh_examples", examples), ("acme", acme)):
        info = folder / f"{package}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {package.replace('_', '-')}\nVersion: 1\n")
        lines = [f"{name} = {location}\n" for name, location in entries.items()]
        (info / "entry_points.txt").write_text("".join(["[veilmesh.protocols]\n", *lines]))
    return folder


@pytest.fixture(autouse=True)
def _installed(site, monkeypatch):
    for folder in (site, EXAMPLES, ACME):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


@pytest.fixture
def readings(tmp_path):
    """Twelve users with three readings each. User n's add up to 3n."""
    rows = (f"u{user:02},{user + step}\n" for user in range(12) for step in (-1, 0, 1))
    path = tmp_path / "readings.csv"
    path.write_text("".join(["user,value\n", *rows]))
    return path
