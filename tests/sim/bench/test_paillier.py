import dataclasses
import io
import sys

import pytest
from rich.console import Console

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.kernel import available
from veilmesh.protocols.primitives.crypto.keys import generate_key
from veilmesh.protocols.primitives.crypto.vector import VectorPublic
from veilmesh.sim.bench import paillier


def test_every_operation_is_timed_for_both_keys_and_phe(monkeypatch):
    monkeypatch.setitem(sys.modules, "heu", None)
    (size,) = (measured := paillier.measure(key_bits=[512], warm_up=5, seconds=0.005)).sizes
    assert list(size.libraries) == ["subgroup key", "standard key", "phe"]
    for timings in size.libraries.values():
        assert tuple(timings.cpu_ms) == paillier.OPERATIONS
        assert min(timings.cpu_ms.values()) > 0
    assert list(size.batched) == available()
    assert all(tuple(cpu_ms) == paillier.BATCHED for cpu_ms in size.batched.values())
    printed = io.StringIO()
    Console(file=printed, width=120).print(paillier.render(measured))
    ratio = (
        size.libraries["phe"].cpu_ms["encrypt"] / size.libraries["subgroup key"].cpu_ms["encrypt"]
    )
    assert f"phe takes {ratio:.1f}× as long" in printed.getvalue()


@pytest.mark.parametrize(
    ("broken", "operation"), [("add", "add"), ("multiply", "scalar multiply"), ("own_dot", "dot")]
)
def test_a_library_that_computes_the_wrong_thing_is_not_timed(broken, operation):
    plain = paillier.Library(int, int, int.__add__, int.__mul__)
    assert paillier.checked_operations("plain", plain, 512).keys() == {*paillier.OPERATIONS}
    wrong = dataclasses.replace(plain, **{broken: lambda left, right: 0})
    with pytest.raises(RunFailed, match=f"wrong result for .*{operation}"):
        paillier.checked_operations("plain", wrong, 512)


@pytest.mark.skipif(len(available()) < 2, reason="needs the vector kernel")
def test_nor_is_a_back_end_that_differs_from_gmpy2(monkeypatch):
    monkeypatch.setattr(VectorPublic, "add", lambda self, left, right: left)
    with pytest.raises(RunFailed, match="differs from gmpy2 in add"):
        paillier.checked_batches(generate_key("subgroup", 256, Random.from_seed(1)), 1)
