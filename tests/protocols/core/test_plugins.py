"""Protocols from other packages. The tutorial's test runs one."""

import sys
from textwrap import dedent

import pytest
from typer.testing import CliRunner

from veilmesh.protocols.builtin.dpbias import DP_BIAS
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.cli import make_app
from veilmesh.sim.comparison.fingerprint import Fingerprinter
from veilmesh.sim.options.fields import RunOptions

HEAD = """
from dataclasses import replace
from veilmesh.protocols import kit
from veilmesh.protocols.builtin.dpbias import DP_BIAS
"""


@pytest.fixture
def install(tmp_path, monkeypatch, request):
    monkeypatch.syspath_prepend(tmp_path)

    def install(package, name, code):
        module = f"{package}_{abs(hash(request.node.nodeid))}"
        (tmp_path / f"{module}.py").write_text(HEAD + dedent(code))
        request.addfinalizer(lambda: sys.modules.pop(module, None))
        info = tmp_path / f"{package}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[veilmesh.protocols]\n{name} = {module}:IT\n")
        return tmp_path / f"{module}.py"

    return install


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_library", "ModuleNotFoundError: No module named 'absent_library'"),
        ("IT = 7", "must name a Protocol"),
        ("IT = replace(DP_BIAS, name='other')", "is named 'other', and its entry point 'mine'"),
        ("IT = replace(DP_BIAS, name='mine', task='chess')", "task must be one of"),
        ("IT = replace(DP_BIAS, name='mine', settings=dict)", "subclass of Settings"),
        ("IT = replace(DP_BIAS, name='mine', settings=kit.Settings)", "lack 'top'"),
        ("IT = replace(DP_BIAS, name='mine', keyserver=None)", "needs both keyserver=SUM"),
        (
            "IT = replace(DP_BIAS, name='mine', privacy=lambda _: kit.Privacy("
            "guarantee='central-dp', unit='a user', leaks=()))",
            "privacy from sum_privacy",
        ),
    ],
)
def test_a_broken_one_is_named_and_spoils_no_other(install, code, cause):
    install("acme", "mine", code)
    with pytest.raises(InputError, match=f"mine, from acme, cannot be used: .*{cause}"):
        registry.find("mine")
    listing = CliRunner().invoke(make_app(["protocols"]), ["protocols"])
    assert listing.exit_code == 0
    assert "dp-bias: Predict" in listing.stdout
    assert cause in listing.stderr


def test_none_can_take_a_name_that_is_in_use(install):
    install("acme", "dp-bias", "IT = replace(DP_BIAS, summary='a stand-in')")
    assert registry.find("dp-bias") is DP_BIAS
    for package in ("one", "two"):
        install(package, "mine", "IT = replace(DP_BIAS, name='mine')")
    with pytest.raises(InputError, match="one and two each offer a protocol 'mine'"):
        registry.find("mine")


def test_a_comparison_does_not_reuse_runs_of_its_older_code(install):
    source = install("acme", "mine", "IT = replace(DP_BIAS, name='mine')")

    def fingerprint():
        return Fingerprinter().of("mine", source.parent / "data", RunOptions(), DP_BIAS.settings())

    (source.parent / "data").write_text("user,item,rating\n")
    before = fingerprint()
    assert fingerprint() == before
    source.write_text(source.read_text() + "# changed\n")
    assert fingerprint() != before
