"""A result names its back end, which changes nothing else."""

import json
from types import SimpleNamespace

import pytest

from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.protocols.core.arithmetic import VARIABLE, Arithmetic
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.crypto.kernel import available
from veilmesh.sim import generate, run
from veilmesh.sim.experiment.arithmetic import back_ends, slow_arithmetic

SMALL = {"insecure_key_bits": 512, "factors": 3, "seed": 1, "engine": "virtual", "hosts": 2}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return generate.checkins(tmp_path_factory.mktemp("town"), users=6, places=40, visits=5)


@pytest.mark.wide
def test_every_back_end_gives_the_same_run(town, monkeypatch, tmp_path):
    outputs = set()
    for name in available():
        monkeypatch.setenv(VARIABLE, name)
        run("cdmf", town.train, items=town.items, out=tmp_path / name, **SMALL)
        result = json.loads((tmp_path / name / "result.json").read_text())
        assert result["versions"]["arithmetic"] == name
        hint = f"Paillier ran on the {name} back end. A faster one is installed: unset {VARIABLE}."
        assert (hint in result["notes"]) == (name != available()[0])
        outputs.add((tmp_path / name / "recommendations.csv").read_bytes())
    assert len(outputs) == 1


def test_an_unknown_back_end_is_refused_before_the_run(town, monkeypatch):
    monkeypatch.setenv(VARIABLE, "fast")
    with pytest.raises(InputError, match="must be ifma, avx2 or gmpy2, not 'fast'"):
        run("cdmf", town.train, items=town.items, **SMALL | {"engine": "processes"})


def test_on_a_mixed_cluster_the_slow_machines_are_named_if_the_run_encrypts():
    unbuilt = Arithmetic(name="gmpy2", because="not built")
    used = {
        "keyserver": Arithmetic(name="ifma"),
        "collector": Arithmetic(name="avx2", because="forced"),
        "arm": Arithmetic(name="gmpy2"),
        "bare": unbuilt,
        "older": None,
    }
    reports = SimpleNamespace(stats={n: SimpleNamespace(arithmetic=a) for n, a in used.items()})
    assert back_ends(reports) == "ifma, gmpy2"
    (note,) = slow_arithmetic(CDMF, CdmfSettings(), reports)
    assert note.startswith(
        "Paillier ran on the gmpy2 back end at bare. The vector kernel is faster"
    )
    assert not slow_arithmetic(CDMF, CdmfSettings(plaintext=True), reports)
    assert not slow_arithmetic(DGC_LDP, DGC_LDP.settings(), reports)
