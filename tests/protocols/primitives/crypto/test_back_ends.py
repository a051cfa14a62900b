"""Which back end is chosen, on machines that this one stands in for."""

import platform
import sys
from types import SimpleNamespace

import pytest

from veilmesh.protocols.core.arithmetic import VARIABLE, Arithmetic
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.crypto import kernel

MACHINES = {  # the architecture, and whether each build that there is can run
    "ice lake": ("x86_64", {"ifma": 1, "avx2": 1}),
    "haswell": ("x86_64", {"ifma": 0, "avx2": 1}),
    "old": ("x86_64", {"ifma": 0, "avx2": 0}),
    "old compiler": ("x86_64", {"avx2": 1}),
    "no compiler": ("x86_64", {}),
    "arm": ("aarch64", {}),
}


def pretend(monkeypatch, machine, forced, interface=kernel.INTERFACE):
    architecture, builds = MACHINES[machine]
    monkeypatch.setattr(platform, "machine", lambda: architecture)
    monkeypatch.setattr(kernel, "built", kernel.built.__wrapped__)
    monkeypatch.setenv(VARIABLE, forced)
    for name in ("ifma", "avx2"):
        module = SimpleNamespace(INTERFACE=interface, SUPPORTED=builds.get(name))
        monkeypatch.setitem(
            sys.modules, f"{kernel.__name__}._{name}", module if name in builds else None
        )


@pytest.mark.parametrize(
    ("machine", "forced", "name", "because"),
    [
        ("ice lake", "", "ifma", None),
        ("ice lake", "ifma", "ifma", None),
        ("ice lake", "avx2", "avx2", "forced"),
        ("ice lake", "gmpy2", "gmpy2", "forced"),
        ("haswell", "", "avx2", None),
        ("haswell", "avx2", "avx2", None),
        ("old", "", "gmpy2", None),
        ("old compiler", "", "avx2", None),
        ("no compiler", "", "gmpy2", "not built"),
        ("no compiler", "gmpy2", "gmpy2", "not built"),
        ("arm", "", "gmpy2", None),
    ],
)
def test_the_fastest_serves_unless_another_is_forced(monkeypatch, machine, forced, name, because):
    pretend(monkeypatch, machine, forced)
    assert kernel.arithmetic() == Arithmetic(name=name, because=because)


@pytest.mark.parametrize(
    ("machine", "forced", "said"),
    [
        ("ice lake", "sse", "must be ifma, avx2 or gmpy2, not 'sse'"),
        ("haswell", "ifma", "asks for ifma, but this processor lacks"),
        ("arm", "avx2", "asks for avx2, but this processor lacks"),
        ("no compiler", "avx2", "not built: install a C compiler"),
    ],
)
def test_one_that_cannot_serve_is_refused_and_not_replaced(monkeypatch, machine, forced, said):
    pretend(monkeypatch, machine, forced)
    with pytest.raises(InputError, match=said):
        kernel.arithmetic()


def test_a_build_of_other_source_is_not_used(monkeypatch):
    pretend(monkeypatch, "ice lake", "", interface=kernel.INTERFACE - 1)
    assert kernel.arithmetic() == Arithmetic(name="gmpy2", because="not built")
